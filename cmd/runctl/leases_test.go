package main

import (
	"fmt"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestReleaseFreesTheGrantThatWasListed(t *testing.T) {
	t.Parallel()
	c := SQLite(t).Start(t)
	o := operator{t, c.URL}
	acquire := func(holder string) string {
		return c.Post("/v1/leases/a%2Fb/acquire", Obj{"ttl_seconds": 600, "holder": holder}).Want(201).Text("fence")
	}
	first := acquire("web-1")
	o.sees(0, "runctl leases", "NAME STATUS HOLDER EXPIRES FENCE a/b held web-1", first)
	o.sees(0, "runctl leases --json", `"fence": `+first)
	o.sees(0, "runctl release a/b", "Freed lease a/b, whose holder was web-1")
	o.sees(0, "runctl release a/b", "Nobody holds")

	second := acquire("web-2")
	o.sees(1, "runctl release a/b --fence "+first, "another grant")
	c.Get("/v1/leases/a%2Fb").Has("holder", "web-2")
	o.sees(0, "runctl release a/b --json --fence "+second, `"holder": "web-2"`)
	o.sees(0, "runctl leases --json", "[]")
}

func TestReleaseLeavesAGrantOfPHPs(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	o := operator{t, env.Start(t).URL}
	const name = "datamachine_worker_runtime_lock"
	env.DB.MustExec("INSERT INTO wp_options (option_name, option_value) VALUES (?, ?)", name,
		fmt.Sprintf(`a:3:{s:5:"token";s:1:"t";s:10:"started_at";i:1;s:10:"expires_at";i:%d;}`, int64(1)<<32))
	o.sees(0, "runctl leases", name+" held")
	o.sees(1, "runctl release "+name, "PHP granted lease")
}

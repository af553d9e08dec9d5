package operators_test

import (
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestReleaseByFenceFreesOnlyThatGrant(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		c := env.Start(t)
		acquire := func() *Reply { return c.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 60}).Want(201) }
		release := func(grant *Reply) *Reply { return c.Post("/v1/leases/l/release", Obj{"fence": grant.At("fence")}) }

		first := acquire()
		release(first).Want(204)
		release(first).Want(204)
		c.Post("/v1/leases/l/refresh", Obj{"token": first.Text("token"), "ttl_seconds": 60}).Refused(409, "lease_lost")

		second := acquire()
		release(first).Refused(409, "lease_lost")
		c.Get("/v1/leases/l").Has("status", "held")
		env.Advance(time.Hour)
		release(first).Want(204)
		c.Get("/v1/leases/l").Has("status", "stale")
		release(second).Want(204)
		c.Get("/v1/leases/l").Has("status", "unlocked")

		for _, body := range []Obj{{}, {"fence": 0}, {"fence": 1, "token": "t"}} {
			c.Post("/v1/leases/l/release", body).Refused(400, "invalid_request")
		}
	})
}

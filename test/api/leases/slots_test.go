package leases_test

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/api/apitest"
)

func acquireSlots(c *Client, pool string, more Obj, scopes ...Obj) *Reply {
	body := Obj{"pool": pool, "scopes": scopes, "ttl_seconds": 600}
	maps.Copy(body, more)
	return c.Post("/v1/slots/acquire", body)
}

func TestLeaseSlotsAreAllOrNone(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		c := env.Start(t).Client
		site, openai := Obj{"scope": "site", "limit": 3}, Obj{"scope": "provider_openai", "limit": 1}
		first := acquireSlots(c, aiPool, Obj{"token": tokenA}, site, openai).Want(201).
			Has("leases.*.scope", []string{"site", "provider_openai"}).Has("leases.*.slot", []int{1, 1}).
			Has("leases.0.name", aiPool+"98defd6ee70dfb1dea416cecdf391f58_1")
		acquireSlots(c, aiPool, Obj{"token": tokenA}, site, openai).Want(200).Has("leases", first.At("leases"))

		acquireSlots(c, aiPool, nil, site, openai).Refused(423, "slots_full").Has("scope", "provider_openai").Has("limit", 1).Has("active", 1)
		c.Get("/v1/leases").Has("leases.*.status", []string{"held", "held"})
		acquireSlots(c, aiPool, nil, site).Want(201).Has("leases.0.slot", 2)

		name := first.Text("leases.0.name")
		acquire(c, name, tokenB).Refused(423, "lease_held")
		refresh(c, name, tokenA, 900).Want(200).Has("fence", first.Text("leases.0.fence"))
		release(c, name, tokenA).Want(204)
		acquireSlots(c, aiPool, nil, site).Want(201).Has("leases.0.slot", 1)
		env.Advance(time.Hour)
		acquireSlots(c, aiPool, nil, openai, site).Want(201).Has("leases.*.slot", []int{1, 1})

		// The default pool is out of PHP's sight.
		c.Post("/v1/slots/acquire", Obj{"scopes": []Obj{{"scope": "site", "limit": 1000}}, "ttl_seconds": 60}).Want(201).Has("leases.0.slot", 1)
		if rows := rowsLike(t, env, "%98defd6ee70dfb1dea416cecdf391f58%"); len(rows) != 2 {
			t.Errorf("PHP sees %v", rows)
		}
	})
}

func TestLeaseSlotLostToPHPUndoesTheOthers(t *testing.T) {
	t.Parallel()
	env := recordWrites(t)
	c := env.Start(t).Client
	const openai = aiPool + "531c19d5c9f0b42eb6ca6307a47445d1_1"
	putRow(env.Env, openai, phpLease(time.Now().Add(-time.Hour)))
	env.overtake(t, func(tx *sqlx.Tx) {
		tx.MustExec("UPDATE wp_options SET option_value=? WHERE option_name=?", phpLease(time.Now().Add(time.Hour)), openai)
	}, func() *Reply {
		return acquireSlots(c, aiPool, nil, Obj{"scope": "site", "limit": 3}, Obj{"scope": "provider_openai", "limit": 1})
	}).Refused(423, "slots_full")
	c.Get("/v1/leases").Has("leases.*.holder", []string{"php"})
}

func TestLeaseSlotsNeverPassTheirLimit(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		replicas := []*Replica{env.Start(t), env.Start(t)}
		site := Obj{"scope": "site", "limit": 5}
		for range 3 {
			var holders sync.Map
			var granted atomic.Int32
			Together(40, func(i int) {
				scopes := []Obj{site, {"scope": fmt.Sprint("provider_", i%3), "limit": 2}}
				if i%4 < 2 { // opposite orders must not deadlock
					scopes[0], scopes[1] = scopes[1], scopes[0]
				}
				reply := acquireSlots(replicas[i%2].Client, "pool_", nil, scopes...)
				if reply.Status != 201 {
					reply.Refused(423, "slots_full")
					return
				}
				granted.Add(1)
				for _, name := range reply.Texts("leases.*.name") {
					if other, taken := holders.LoadOrStore(name, i); taken {
						t.Errorf("callers %d and %d both have %s", other, i, name)
					}
				}
			})
			held := strings.Count(replicas[0].Get("/v1/leases").Text("leases.*.status"), "held")
			if granted.Load() != 5 || held != 10 {
				t.Errorf("%d callers hold %d slots, want 5 and 10", granted.Load(), held)
			}
			env.Advance(time.Hour)
		}
	})
}

package leases_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/api/apitest"
)

// startWaiter joins the line for a lease, as the replica's nth waiter.
func startWaiter(t *testing.T, c *Client, name, token string, nth int) <-chan *Reply {
	t.Helper()
	reply := InBackground(func() *Reply {
		return c.Post(pathOf(name)+"/acquire", Obj{"token": token, "ttl_seconds": 600, "wait_seconds": 60})
	})
	c.AwaitMetric("runctl_lease_waiters", float64(nth))
	return reply
}

// awaitReply returns a waiter's reply, which must come long before the last
// try that ends its wait.
func awaitReply(t *testing.T, waiter <-chan *Reply) *Reply {
	t.Helper()
	reply, woken := testwait.Receive(waiter)
	if !woken {
		t.Error("the waiter was not woken")
		return <-waiter
	}
	return reply
}

func TestLeaseWaitersAreServedInOrder(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		here, there := env.Start(t).Client, env.Start(t).Client
		token := func(i int) string { return fmt.Sprint("token-of-waiter-", i) }
		acquire(there, "l", token(0)).Want(201)
		var waiters []<-chan *Reply
		for i := 1; i <= 8; i++ {
			waiters = append(waiters, startWaiter(t, here, "l", token(i), i))
		}
		// The holder, retrying after a lost reply, does not queue behind them.
		awaitReply(t, InBackground(func() *Reply {
			return here.Post("/v1/leases/l/acquire", Obj{"token": token(0), "ttl_seconds": 600, "wait_seconds": 60})
		})).Want(200)

		for i, waiter := range waiters {
			release([]*Client{there, here}[i%2], "l", token(i)).Want(204)
			testwait.Until(t, "the next grant", func() bool { return there.Get("/v1/leases/l").Text("status") == "held" })
			if acquire(there, "l", token(i+1)).Status != 200 {
				t.Fatalf("waiter %d was passed over", i+1)
			}
			awaitReply(t, waiter).Want(201)
		}
		here.AwaitMetric("runctl_lease_waiters", 0)
	})
}

func TestLeaseWaiterIsWoken(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		here, there := env.Start(t).Client, env.Start(t).Client

		t.Log("by an expiry, which changes no row")
		old := there.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 1}).Want(201)
		next := awaitReply(t, InBackground(func() *Reply {
			return here.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 600, "wait_seconds": 60})
		})).Want(201)
		if expired, err := time.Parse(time.RFC3339, old.Text("expires_at")); err != nil || int64(next.Int("fence")) < expired.UnixMicro() {
			t.Errorf("granted at %d µs, before the expiry at %s (%v)", next.Int("fence"), expired, err)
		}

		t.Log("by PHP's release")
		putRow(env, workerLock, phpLease(time.Unix(1<<62, 0)))
		waiter := startWaiter(t, here, workerLock, tokenA, 1)
		env.DB.MustExec("DELETE FROM wp_options WHERE option_name=?", workerLock)
		awaitReply(t, waiter).Want(201)

		t.Log("by the release of any slot")
		scope := Obj{"scope": "s", "limit": 2}
		acquireSlots(there, "p", nil, scope).Want(201)
		second := acquireSlots(there, "p", nil, scope).Want(201)
		waiter = InBackground(func() *Reply { return acquireSlots(here, "p", Obj{"wait_seconds": 60}, scope) })
		here.AwaitMetric("runctl_lease_waiters", 1)
		release(there, second.Text("leases.0.name"), second.Text("token")).Want(204)
		awaitReply(t, waiter).Want(201).Has("leases.0.slot", 2)
	})
}

func TestLeaseWaiterHoldsUpOnlyItsOwnLine(t *testing.T) {
	t.Parallel()
	c := SQLite(t).Start(t).Client
	first := acquireSlots(c, "p", nil, Obj{"scope": "s", "limit": 1}).Want(201)
	name := first.Text("leases.0.name")
	waiter := startWaiter(t, c, name, tokenA, 1)

	// These share a mutex with the waiter, and want what it does not.
	awaitReply(t, InBackground(func() *Reply {
		return acquireSlots(c, "p", Obj{"wait_seconds": 60}, Obj{"scope": "s", "limit": 2})
	})).Want(201)
	awaitReply(t, InBackground(func() *Reply {
		return c.Post(pathOf(name+"0")+"/acquire", Obj{"ttl_seconds": 600, "wait_seconds": 60})
	})).Want(201)

	release(c, name, first.Text("token")).Want(204)
	awaitReply(t, waiter).Want(201)
}

func TestLeaseWaitEnds(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	replica := env.Start(t)
	c := replica.Client
	acquire(c, "l", tokenA).Want(201)
	timeOut := func() {
		began := time.Now()
		c.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 600, "wait_seconds": 1}).Refused(423, "lease_held").Has("holder", "a")
		if waited := time.Since(began); waited < time.Second {
			t.Errorf("refused after only %s", waited)
		}
	}
	timeOut()

	t.Log("a waiter who hangs up gives way, and is granted nothing")
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	req, err := c.Request(ctx, http.MethodPost, "/v1/leases/l/acquire", Obj{"ttl_seconds": 600, "wait_seconds": 60})
	if err != nil {
		t.Fatal(err)
	}
	go c.HTTP.Do(req)
	c.AwaitMetric("runctl_lease_waiters", 1)
	waiter := startWaiter(t, c, "l", tokenB, 2)
	timeOut() // from the back of the line
	hangUp()
	c.AwaitMetric("runctl_lease_waiters", 1)
	release(c, "l", tokenA).Want(204)
	awaitReply(t, waiter).Want(201)

	t.Log("a replica that stops answers its waiters")
	waiters := []<-chan *Reply{startWaiter(t, c, "l", tokenA, 1), startWaiter(t, c, "l", tokenA, 2)}
	replica.Stop()
	for _, waiter := range waiters {
		awaitReply(t, waiter).Refused(423, "lease_held")
	}
}

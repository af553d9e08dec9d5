package storage_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestLoneCallTakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	for _, name := range []string{layout.RowsName, layout.AgentsAPIName} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := MySQL(t)
			env.Config.Layout = name
			proxy := ProxyDatabase(t, env)
			c := NewChat(t, env)
			c.Start("s", "r")
			large, onRows := strings.Repeat("x", 10<<10), name == layout.RowsName
			for _, call := range []struct {
				name string
				do   func()
				want map[bool]int // by onRows
			}{
				{"enqueue", func() { c.Send("s", "hello") }, map[bool]int{true: 3, false: 3}},
				{"claim", func() { c.A.Post("/v1/sessions/s/claim", nil).Want(200) }, map[bool]int{true: 3, false: 3}},
				{"large enqueue", func() { c.Send("s", large) }, map[bool]int{true: 3, false: 3}},
				{"large claim", func() { c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 9}).Want(200) }, map[bool]int{true: 4, false: 3}},
				{"event", func() { c.Emit("r", "word") }, map[bool]int{true: 2, false: 3}},
				{"keyed enqueue", func() {
					c.A.With("Idempotency-Key", "k").Post("/v1/sessions/s/messages", Obj{"message": "m"}).Want(202)
				}, map[bool]int{true: 3, false: 3}},
			} {
				if trips := proxy.CountTrips(call.do); trips != call.want[onRows] {
					t.Errorf("a lone %s took %d round trips, want %d", call.name, trips, call.want[onRows])
				}
			}
		})
	}
}

func TestWithdrawalReadsOnlyItsMessage(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy := ProxyDatabase(t, env)
	c := NewChat(t, env)
	c.Start("s", "r")
	var id string
	for range 20 {
		id = c.A.Post("/v1/sessions/s/messages", Obj{"message": strings.Repeat("x", 4<<10)}).Want(202).Text("queued_message_id")
	}
	var read atomic.Int32
	proxy.Intercept(func(packet string) storetest.Fate {
		read.Add(int32(strings.Count(packet, "runctl_message_")))
		return storetest.Deliver
	})
	c.A.Delete("/v1/sessions/s/messages/queued_missing").Want(404)
	c.A.Delete("/v1/sessions/s/messages/" + id).Want(204)
	if read.Load() != 1 {
		t.Errorf("the withdrawals read %d messages", read.Load())
	}
}

func TestWaitingClaimSleepsThroughEvents(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy := ProxyDatabase(t, env)
	c := NewChat(t, env)
	c.Start("s", "r")
	var lookups atomic.Int32
	proxy.Intercept(func(packet string) storetest.Fate {
		lookups.Add(int32(strings.Count(packet, "runctl_session_")))
		return storetest.Deliver
	})
	claimed := LongPoll(t, c.ReplicaA, func() *Reply { return c.A.Post("/v1/sessions/s/claim", Obj{"wait_seconds": 60}) })
	for i := range 100 {
		c.Emit("r", fmt.Sprint(i))
	}
	c.Send("s", "hello")
	claimed().Want(200).Has("messages.*.message", []string{"hello"})
	if lookups.Load() > 3 {
		t.Errorf("the source was asked %d times, for two tries of a claim and one enqueue", lookups.Load())
	}
}

func TestOverdueRunsAreReadTogether(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy := ProxyDatabase(t, env)
	c := NewChat(t, env)
	for i := range 100 {
		c.Start("s", fmt.Sprint("r", i))
	}
	env.Advance(time.Hour)
	if trips := proxy.CountTrips(func() {
		c.A.Get("/v1/sessions?state=stalled").Want(200).Has("sessions.*.session_id", []string{"s"})
	}); trips > 10 {
		t.Errorf("the listing took %d round trips", trips)
	}
}

func TestSweepReadsWaitingMessagesOnce(t *testing.T) {
	t.Parallel()
	const size, perSession = 1_000_000, 5
	env := MySQL(t)
	c := StartChat(t, env)
	proxy := ProxyDatabase(t, env)
	c.ReplicaA = env.Start(t) // only its sweep goes through the proxy
	stored := 0
	for _, count := range []int{25, 50, 100} {
		for ; stored < count; stored++ {
			session := fmt.Sprint("s", stored/perSession)
			if stored%perSession == 0 {
				c.Open(session)
			}
			Submit(c.A, session, strings.Repeat("x", size))
		}
		if read := proxy.CountReplyBytes(func() { c.Sweep(t) }); read > (count+1)*size {
			t.Errorf("a sweep over %d MB read %d MB", count, read/size)
		}
	}
}

func TestEraseSearchesNoRowsWhoseNamesItKnows(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy := ProxyDatabase(t, env)
	c := NewChat(t, env)
	for i := range 10 {
		Submit(c.A, "s", large)
		job := c.Take(large, 1)
		job.Say("delta", large)
		if i < 9 {
			job.End("completed")
		}
	}
	search := regexp.MustCompile(`runctl\\+_(\w+)\\+_%`)
	var sweeping, searched atomic.Bool
	proxy.Intercept(func(packet string) storetest.Fate {
		for _, match := range search.FindAllStringSubmatch(packet, -1) {
			switch kind := match[1]; kind {
			case "run", "chunk", "event", "message", "history", "head", "replay", "step", "tail":
				searched.Store(true)
				if !sweeping.Load() {
					t.Errorf("the erase searched the rows of the kind %s", kind)
				}
			}
		}
		return storetest.Deliver
	})
	c.A.Delete("/v1/sessions/s").Want(204)
	wantNoText(t, c)
	sweeping.Store(true)
	c.Sweep(t)
	if !searched.Load() {
		t.Error("the test does not see searches")
	}
}

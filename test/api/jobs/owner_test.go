package jobs_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestTakeAndResumeRefuseASessionThatHasChangedHands(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		c, giveTo := CallbackChat(t, env)
		Submit(c.A, "paused", "a")
		paused := c.Take("a", 1)
		pause := paused.Pause(nil, nil)
		Submit(c.A, "resumed", "b")
		resumed := c.Take("b", 1)
		c.A.Post(resumed.Path+"/resume", Obj{"pause_id": resumed.Pause(nil, nil)}).Want(200)
		Submit(c.A, "s", "one")
		Submit(c.A, "s", "two")
		env.Advance(time.Second)

		giveTo(Bob)
		Submit(c.ReplicaA.As(Bob), "s", "Bob's")
		c.A.Post(paused.Path+"/resume", Obj{"pause_id": pause}).Refused(403, "owner_forbidden")
		c.Take("Bob's", 1).Has("owner", Bob)
		c.NoJob()
		c.ReplicaA.As(Bob).Get(failedMessages).Has("messages", []string{})

		giveTo(Alice)
		c.A.Get(resumed.Path).Has("status", "failed")
		c.A.Get(failedMessages).Has("messages.*.message", []string{"one", "two"}).Has("messages.*.reason", []string{"owner_forbidden", "owner_forbidden"})
	})
}

func TestASessionThatCannotBeServedIsPutOffAndHoldsUpNoOther(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		var down atomic.Bool
		UseCallback(t, env, func(w http.ResponseWriter, r *http.Request) {
			if asked, _ := io.ReadAll(r.Body); down.Load() && strings.Contains(string(asked)+r.URL.String(), "unanswered") {
				w.WriteHeader(http.StatusBadGateway)
			}
			fmt.Fprintf(w, `{"owner":%q}`, Alice)
		})
		c := StartChat(t, env)
		Submit(c.A, "corrupt", "corrupt")
		head := RowNames(t, env, "head")[0]
		env.DB.MustExec("UPDATE wp_options SET option_value = REPLACE(option_value, '{\"v\"', '!{\"v\"') WHERE option_name = ?", head)
		for _, session := range []string{"unanswered", "fine"} {
			env.Advance(time.Second)
			Submit(c.A, session, session)
		}
		down.Store(true)
		c.Take("fine", 1)
		c.ReplicaB.AwaitMetric("runctl_sessions_put_off_total", 2)

		down.Store(false)
		env.DB.MustExec("UPDATE wp_options SET option_value = REPLACE(option_value, '!', '') WHERE option_name = ?", head)
		env.Advance(2 * time.Second)
		for range 2 {
			job := Take(c.ReplicaB.Client, Obj{})
			job.Want(201).Has("message.attempt", 1)
			job.End("completed")
		}
		if left := RowNames(t, env, "due"); len(left) != 1 {
			t.Errorf("the index has %v, want the running job alone", left)
		}
	})
}

func TestTheSweeperRepairsTheIndex(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "m")
		c.Env.DB.MustExec("DELETE FROM wp_options WHERE option_name = ?", RowNames(t, c.Env, "due")[0])
		c.NoJob()
		c.Sweep(t)
		c.Take("m", 1)
	})
}

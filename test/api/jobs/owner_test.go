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
	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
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

func TestASessionThatCannotBeServedIsPostponedAndHoldsUpNoOther(t *testing.T) {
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

func TestATakeWaitsForNoScanOfThePosts(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	db.Load(t, "single-site.sql")
	env := On(t, db)
	env.Config.Layout, env.Config.Sessions = "rows", "posts"
	proxy, replica := ProxyDatabase(t, env), env.Start(t)
	for i, session := range []string{"gone-trashed", "gone-deleted", "live"} {
		db.MustExec("INSERT INTO wp_posts (ID,post_date,post_date_gmt,post_modified,post_modified_gmt,post_type,post_content,post_title,"+
			"post_excerpt,to_ping,pinged,post_content_filtered) VALUES (?,NOW(),NOW(),NOW(),NOW(),'agents_api_session','','','','','','')", 9000+i)
		for key, value := range map[string]string{"session_id": session, "owner_key": "2", "workspace_type": "site", "workspace_id": "1"} {
			db.MustExec("INSERT INTO wp_postmeta (post_id,meta_key,meta_value) VALUES (?,?,?)", 9000+i, "_agents_api_"+key, value)
		}
		Submit(replica.As(Alice), session, session)
		env.Advance(time.Second)
	}
	db.MustExec("UPDATE wp_posts SET post_status='trash' WHERE ID=9000")
	db.MustExec("DELETE FROM wp_posts WHERE ID=9001")

	taken := make(chan struct{})
	proxy.Intercept(func(packet string) storetest.Fate {
		if strings.Contains(packet, "wp_postmeta") && strings.Contains(packet, "gone-") {
			<-taken
		}
		return storetest.Deliver
	})
	Take(replica.Client, Obj{}).Want(201).Has("session_id", "live")
	close(taken)
	replica.AwaitMetric("runctl_sessions_put_off_total", 1)
	testwait.Until(t, "the scan to fail the deleted session's message", func() bool { return len(RowNames(t, env, "due_ready")) == 0 })
	replica.Get("/v1/sessions?state=failed").Has("sessions.*.failed", []int{1, 1})
}

func TestASessionWhoseWritesAreRefusedHoldsUpNoOtherAndNoPermit(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy, site := ProxyDatabase(t, env), newReceiver(t, env)
	env.Config.Wake.Limit = 1
	c := loneChat(t, env)
	Submit(c.A, "s", "unwritable")
	site.next().take(c.ReplicaA.Client).Want(201)
	for _, session := range []string{"unwritable", "fine"} {
		env.Advance(time.Second)
		c.Open(session)
		Submit(c.A, session, session)
	}
	const packetTooLarge = 1153
	proxy.Intercept(func(packet string) storetest.Fate {
		if storetest.Commits(packet) && strings.Contains(packet, `:"unwritable"`) && strings.Contains(packet, "runctl_head_") {
			return storetest.Refuse(packetTooLarge)
		}
		return storetest.Deliver
	})
	env.Advance(301 * time.Second)
	site.next().take(c.ReplicaA.Client).Want(201).Has("session_id", "fine")
}

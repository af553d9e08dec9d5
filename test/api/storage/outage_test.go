package storage_test

import (
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestDatabaseOutageIs503AndPasses(t *testing.T) {
	t.Parallel()
	_, network := Dumps(t)
	network.EachLayout(t, func(t *testing.T, env *Env) {
		proxy := ProxyDatabase(t, env)
		alice, session := env.Start(t).As("user:2"), network.ID("alice_site")
		WantAdmitted(alice, session)
		StartRun(alice, "r", session, "t").Want(201)
		alice.Post("/v1/sessions/"+session+"/messages", Obj{"message": "before"}).Want(202)

		proxy.Cut()
		WantRefused(alice, session, 503, "session_store_unavailable")
		for _, reply := range []*Reply{
			alice.Get("/v1/runs/r"),
			alice.Get("/v1/runs/unknown"),
			alice.With("Runctl-Site", "2").Get("/v1/runs/r"),
			alice.Post("/v1/runs/r/finish", Obj{"claim_token": "t"}),
			StartRun(alice, "reserved", "", "t"),
		} {
			reply.Refused(503, "storage_unavailable")
			if reply.Header.Get("Retry-After") == "" || strings.Contains(string(reply.Body), proxy.Config.Addr) {
				t.Errorf("want Retry-After, and no address, in %v %s", reply.Header, reply.Body)
			}
		}
		alice.Get("/readyz").Want(503)
		alice.Get("/healthz").Want(200)

		proxy.Restore()
		alice.Get("/readyz").Want(200)
		alice.Get("/v1/runs/r").Want(200).Has("status", "running")
		alice.Get("/v1/runs/reserved").Refused(404, "not_found")
		alice.Post("/v1/sessions/"+session+"/claim", nil).Want(200).Has("messages.*.message", []string{"before"})
	})
}

func TestSourceThatIsDownIs503AndPasses(t *testing.T) {
	t.Parallel()
	single, _ := Dumps(t)
	single.EachLayout(t, func(t *testing.T, env *Env) {
		env.Config.AllowUnowned = true
		for _, c := range []struct{ source, table, session string }{
			{"posts", "wp_postmeta", single.ID("alice_site")},
			{"table", "wp_datamachine_chat_sessions", single.ID("dm_alice_site")},
		} {
			env.Config.Sessions = c.source
			replica := env.Start(t)
			alice := replica.As("user:2")
			WantAdmitted(alice, c.session)
			env.DB.MustExec("RENAME TABLE " + c.table + " TO away")
			WantRefused(alice, c.session, 503, "session_store_unavailable")
			WantRefused(replica.Client, "unknown", 503, "session_store_unavailable") // a failed read is not "missing"
			env.DB.MustExec("RENAME TABLE away TO " + c.table)
			WantAdmitted(alice, c.session)
		}
	})
}

func TestLiveMutexIs423AndHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	single, _ := Dumps(t)
	single.EachLayout(t, func(t *testing.T, env *Env) {
		patient, session := env.Start(t), single.ID("alice_site")
		const wait = 300 * time.Millisecond
		env.Config.Database.LockWait = wait
		hasty := env.Start(t).As("user:2")
		WantAdmitted(patient.As("user:2"), session)

		const free, live = `{"token":"","expires_at":0}`, `{"token":"php","expires_at":99999999999.5}`
		env.DB.MustExec("UPDATE wp_options SET option_value=? WHERE option_value=?", live, free)
		waiting := make(chan *Reply)
		go func() {
			waiting <- patient.As("user:2").Post("/v1/sessions/"+session+"/messages", Obj{"message": "patient"})
		}()

		began := time.Now()
		reply := hasty.Post("/v1/sessions/"+session+"/messages", Obj{"message": "hasty"}).Refused(423, "lock_timeout")
		if took := time.Since(began); took < wait || took > 15*time.Second || reply.Header.Get("Retry-After") == "" {
			t.Errorf("refused after %v, with %v", took, reply.Header)
		}
		WantAdmitted(patient.As("user:2").With("Runctl-Workspace", "team:acme"), single.ID("alice_team"))
		if env.Config.Layout == layout.RowsName { // PHP's has one mutex for the whole site
			WantAdmitted(patient.As("user:3"), single.ID("bob_site"))
		}

		env.DB.MustExec("DELETE FROM wp_options WHERE option_value=?", live)
		(<-waiting).Want(202).Has("position", 1)
	})
}

package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
)

// outageProxy puts a proxy between the database and the replicas that start later.
func outageProxy(t *testing.T, env *Env) *storetest.Proxy {
	t.Helper()
	cfg, err := mysql.ParseDSN(env.Config.Database.DB)
	if err != nil {
		t.Fatal(err)
	}
	proxy := storetest.NewProxy(t, cfg)
	env.Config.Database.DB = proxy.Config.FormatDSN()
	return proxy
}

func TestDatabaseOutageIs503AndPasses(t *testing.T) {
	t.Parallel()
	_, network := wpDumps(t)
	network.eachLayout(t, func(t *testing.T, env *Env) {
		proxy := outageProxy(t, env)
		alice, session := env.Start(t).As("user:2"), network.id("alice_site")
		ownerAdmitted(alice, session)
		startRun(alice, "r", session, "t").Want(201)
		alice.Post("/v1/sessions/"+session+"/messages", Obj{"message": "before"}).Want(202)

		proxy.Cut()
		ownerRefused(alice, session, 503, "session_store_unavailable")
		for _, reply := range []*Reply{
			alice.Get("/v1/runs/r"),
			alice.Get("/v1/runs/unknown"),
			alice.With("Runctl-Site", "2").Get("/v1/runs/r"),
			alice.Post("/v1/runs/r/finish", Obj{"claim_token": "t"}),
			startRun(alice, "reserved", "", "t"),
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
	single, _ := wpDumps(t)
	single.eachLayout(t, func(t *testing.T, env *Env) {
		env.Config.AllowUnowned = true
		for _, c := range []struct{ source, table, session string }{
			{"posts", "wp_postmeta", single.id("alice_site")},
			{"table", "wp_datamachine_chat_sessions", single.id("dm_alice_site")},
		} {
			env.Config.Sessions = c.source
			replica := env.Start(t)
			alice := replica.As("user:2")
			ownerAdmitted(alice, c.session)
			env.DB.MustExec("RENAME TABLE " + c.table + " TO away")
			ownerRefused(alice, c.session, 503, "session_store_unavailable")
			ownerRefused(replica.Client, "unknown", 503, "session_store_unavailable") // a failed read is not "missing"
			env.DB.MustExec("RENAME TABLE away TO " + c.table)
			ownerAdmitted(alice, c.session)
		}
	})
}

func TestLiveMutexIs423AndHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	single, _ := wpDumps(t)
	single.eachLayout(t, func(t *testing.T, env *Env) {
		patient, session := env.Start(t), single.id("alice_site")
		const wait = 300 * time.Millisecond
		env.Config.Database.LockWait = wait
		hasty := env.Start(t).As("user:2")
		ownerAdmitted(patient.As("user:2"), session)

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
		ownerAdmitted(patient.As("user:2").With("Runctl-Workspace", "team:acme"), single.id("alice_team"))
		if env.Config.Layout == layout.RowsName { // PHP's has one mutex for the whole site
			ownerAdmitted(patient.As("user:3"), single.id("bob_site"))
		}

		env.DB.MustExec("DELETE FROM wp_options WHERE option_value=?", live)
		(<-waiting).Want(202).Has("position", 1)
	})
}

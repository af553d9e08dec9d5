package ship

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// leastAccount creates an account with the grants that operations.md lists for
// a layout, and returns its DSN.
func leastAccount(t *testing.T, db *testdb.DB, layout string) string {
	t.Helper()
	cfg := db.Config.Clone()
	cfg.User, cfg.Passwd = "runctl_"+rand.Text()[:12], rand.Text()
	var host string
	if err := db.Get(&host, "SELECT SUBSTRING_INDEX(USER(), '@', -1)"); err != nil {
		t.Fatal(err)
	}
	account := "'" + cfg.User + "'@'" + host + "'"
	must(db.Exec("CREATE USER " + account + " IDENTIFIED BY '" + cfg.Passwd + "'"))(t)
	t.Cleanup(func() { db.MustExec("DROP USER " + account) })

	page := adapt(t, "docs/operations.md", " ON wordpress.", " ON "+cfg.DBName+".", "'runctl'@'localhost'", account)
	if layout != "agents-api" {
		page, _, _ = strings.Cut(page, "-- On a network with the agents-api layout")
	}
	for _, grant := range captures(`(?m)^(GRANT .*);`, page) {
		must(db.Exec(grant))(t)
	}
	return cfg.FormatDSN()
}

func TestLeastGrantsSuffice(t *testing.T) {
	t.Parallel()
	// Conversations of user 2's, in multisite.sql.
	for _, c := range []struct{ layout, source, site, workspace, session string }{
		{"rows", "posts", "1", "", "de0728f4-011e-4dc9-80ab-9abc6db179b9"},
		{"rows", "table", "2", "", "2567d7fe-50c5-4e93-807f-0075f2b59373"},
		{"agents-api", "posts", "2", "", "b62e5342-45c2-4806-b9ce-2fe94839a45e"},
		{"agents-api", "table", "1", "site:https://example.test", "4e674ec6-bc65-47a4-a811-c9a8a2aabb66"},
	} {
		t.Run(c.layout+"/"+c.source, func(t *testing.T) {
			t.Parallel()
			db := testdb.New(t)
			db.Load(t, "multisite.sql")
			// Without PHP's state the queues are empty, and its rows have to be inserted.
			db.MustExec("DELETE FROM wp_sitemeta WHERE meta_key LIKE 'agents%'")
			db.MustExec("DELETE FROM wp_2_options WHERE option_name LIKE 'agents%'")
			env := servertest.On(t, db)
			env.Config.Database.DB, env.Config.Layout, env.Config.Sessions = leastAccount(t, db, c.layout), c.layout, c.source
			replica := env.Start(t)

			site := replica.With("Runctl-Site", c.site)
			owner := site.As("user:2").With("Runctl-Workspace", c.workspace)
			deliver(t, owner, c.session)
			token := site.Post("/v1/leases/job/acquire", servertest.Obj{"ttl_seconds": 600}).Want(201).Text("token")
			site.Post("/v1/leases/job/release", servertest.Obj{"token": token}).Want(204)
			owner.Delete("/v1/sessions/" + c.session).Want(204)
			env.Advance(2*env.Config.Retention + time.Hour)
			if swept, err := replica.Server.Sweeper.Sweep(t.Context()); !swept || err != nil {
				t.Errorf("sweep: %v, %v", swept, err)
			}
		})
	}
}

// TestRestore holds operations.md to what it says that a restore does.
func TestRestore(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	start := func() (*proc.Server, *servertest.Client) {
		s := proc.Start(t, "--db", db.DSN, "--create-table", "--lock-wait=30s", "--lock-ttl=30s")
		return s, servertest.NewClient(t, s.URL, s.Key)
	}
	run, lease := servertest.Obj{"session_id": "s1", "run_id": "later"}, servertest.Obj{"ttl_seconds": 600}

	server, site := start()
	owner := newSession(site)
	owner.Post("/v1/runs", servertest.Obj{"session_id": "s1"}).Want(201)
	id := owner.Post("/v1/sessions/s1/messages", servertest.Obj{"message": "before"}).Want(202).Text("queued_message_id")
	db.MustExec("CREATE TABLE backup LIKE wp_options")
	db.MustExec("INSERT INTO backup SELECT * FROM wp_options")
	owner.Post("/v1/sessions/s1/claim", nil).Want(200).Has("messages.0.queued_message_id", id)
	owner.Post("/v1/sessions/s1/messages", servertest.Obj{"message": "after"}).Want(202)
	owner.Post("/v1/runs", run).Want(201)
	grant := site.Post("/v1/leases/job/acquire", lease).Want(201)
	server.Stop()

	db.MustExec("RENAME TABLE wp_options TO discarded, backup TO wp_options")
	_, site = start()
	owner = site.As("user:1")
	owner.Post("/v1/sessions/s1/claim", nil).Want(200).Has("messages.0.queued_message_id", id).Has("messages.1", nil)
	owner.Post("/v1/runs", run).Want(201)
	site.Post("/v1/leases/job/refresh", servertest.Obj{"token": grant.Text("token"), "ttl_seconds": 600}).Refused(409, "lease_lost")
	if fence := site.Post("/v1/leases/job/acquire", lease).Want(201).Int("fence"); fence <= grant.Int("fence") {
		t.Errorf("the fence went from %d to %d", grant.Int("fence"), fence)
	}
}

func TestKeyRotation(t *testing.T) {
	t.Parallel()
	const oldKey, newKey = servertest.Key, "the-key-that-takes-its-place"
	env := servertest.SQLite(t)
	token := newSession(env.Start(t).Client).Post("/v1/tokens", servertest.Obj{"session_id": "s1"}).Want(201).Text("token")
	for _, step := range []struct {
		keys []string
		old  int
	}{{[]string{oldKey, newKey}, 200}, {[]string{newKey, oldKey}, 200}, {[]string{newKey}, 401}} {
		env.Config.APIKey = step.keys
		url := env.Start(t).URL
		servertest.NewClient(t, url, newKey).As("user:1").Get("/v1/sessions/s1").Want(200)
		servertest.NewClient(t, url, oldKey).As("user:1").Get("/v1/sessions/s1").Want(step.old)
		servertest.NewClient(t, url, token).Get("/v1/sessions/s1").Want(step.old)
	}
}

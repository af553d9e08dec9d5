package doctor_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"go.uber.org/goleak"

	"github.com/runctl/runctl/internal/doctor"
	"github.com/runctl/runctl/internal/phpserial"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	stateRow  = "agents_api_chat_run_control"
	workerRow = "datamachine_worker_runtime_lock"
	// secret stands for message text and passwords, which no report may show.
	secret = "s3cret-Words"
)

// site returns an Env on a dump of a WordPress that has our plugin active.
func site(t *testing.T, dump string) (*Env, *testdb.DB) {
	t.Helper()
	db := testdb.New(t)
	db.Load(t, dump)
	env := On(t, db)
	env.Config.Layout = "agents-api"
	if dump == "multisite.sql" {
		db.MustExec(`INSERT INTO wp_sitemeta (site_id, meta_key, meta_value) VALUES (1, 'active_sitewide_plugins', 'a:1:{s:17:"runctl/runctl.php";i:1;}')`)
	} else {
		put(env, "wp_options", "active_plugins", `a:1:{i:0;s:17:"runctl/runctl.php";}`)
	}
	// Its mutex and leases were live when it was taken, whenever that is from now.
	db.MustExec("DELETE FROM wp_options WHERE option_name LIKE '_agents_api_run_lock%'")
	for _, table := range []string{"wp_options", "wp_2_options"} {
		if table == "wp_options" || dump == "multisite.sql" {
			db.MustExec("UPDATE " + table + " SET option_value=REPLACE(option_value, 'i:1798', 'i:1698') WHERE option_name LIKE 'datamachine%'")
		}
	}
	return env, db
}

func put(env *Env, table, name, value string) {
	env.DB.MustExec("REPLACE INTO "+table+" (option_name, option_value, autoload) VALUES (?, ?, 'no')", name, value)
}

func column(t *testing.T, env *Env, query string, args ...any) (values []string) {
	t.Helper()
	if err := env.DB.Select(&values, query, args...); err != nil {
		t.Fatal(err)
	}
	return values
}

// contents returns all that the main options table has.
func contents(t *testing.T, env *Env) string {
	t.Helper()
	var rows []struct{ ID, Name, Value, Autoload string }
	// A test may have taken the table away.
	_ = env.DB.Select(&rows, "SELECT option_id AS id, option_name AS name, option_value AS value, autoload FROM wp_options ORDER BY 1")
	return fmt.Sprint(rows)
}

// examine also checks what holds for every examination.
func examine(t *testing.T, env *Env) *doctor.Report {
	t.Helper()
	before, cfg := contents(t, env), env.Config
	report := doctor.Examine(t.Context(), doctor.Settings{
		Database: cfg.Database, Sessions: cfg.Sessions, CallbackSecret: cfg.CallbackSecret, Layout: cfg.Layout, Wake: cfg.Wake,
	})
	if contents(t, env) != before {
		t.Error("doctor changed the options table")
	}
	if strings.Contains(report.String(), secret) {
		t.Errorf("the report shows a secret:\n%s", report)
	}
	for _, f := range report.Findings {
		if (f.Level == doctor.OK) != (f.Fix == "") {
			t.Errorf("%+v: only a finding that is ok has no fix", f)
		}
	}
	return report
}

// expect wants exactly those findings that are not ok, in order. Each is given
// as its level, its check, and text from its detail or fix.
func expect(t *testing.T, report *doctor.Report, want ...string) {
	t.Helper()
	for _, f := range report.Findings {
		if f.Level == doctor.OK {
			continue
		}
		if len(want) == 0 {
			t.Fatalf("did not want %+v in:\n%s", f, report)
		}
		text, ok := strings.CutPrefix(want[0], fmt.Sprintf("%s %s ", f.Level, f.Check))
		if !ok || !strings.Contains(f.Detail+" | "+f.Fix, text) {
			t.Fatalf("want %q, got %+v in:\n%s", want[0], f, report)
		}
		want = want[1:]
	}
	if len(want) > 0 {
		t.Fatalf("want %q in:\n%s", want, report)
	}
}

// busy starts a replica, and leaves the rows of a run, a queue, claims and a lease.
func busy(t *testing.T, env *Env) *Client {
	t.Helper()
	replica := env.Start(t)
	c := replica.As("user:2")
	c.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	c.With("Idempotency-Key", "k").Post("/v1/runs", Obj{"run_id": "r", "session_id": "s", "claim_token": "t"}).Want(201)
	large := secret + strings.Repeat(".", 8<<10) // it needs a row of its own
	for _, message := range append([]string{large}, make([]string, 64)...) {
		c.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "progress", "message": message}).Want(201)
	}
	for _, message := range []string{"acked", "claimed", large, "last"} {
		c.Post("/v1/sessions/s/messages", Obj{"message": message}).Want(202)
	}
	claim := Obj{"limit": 1, "ack_seconds": 600}
	c.Post("/v1/sessions/s/ack", Obj{"claim_id": c.Post("/v1/sessions/s/claim", claim).Want(200).Text("claim_id")}).Want(204)
	c.Post("/v1/sessions/s/claim", claim).Want(200)
	token := replica.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 600}).Want(201).Text("token")
	replica.Post("/v1/leases/l/swap", Obj{"token": token, "key": "k", "value": secret}).Want(200)
	return c
}

func TestSoundDatabasesPass(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		busy(t, env)
		expect(t, examine(t, env))
	})
	for _, dump := range []string{"single-site.sql", "multisite.sql"} {
		t.Run(dump, func(t *testing.T) {
			t.Parallel()
			env, _ := site(t, dump)
			report := examine(t, env)
			expect(t, report)
			if len(report.Findings) != 15 {
				t.Errorf("not every check ran:\n%s", report)
			}
		})
	}
}

func TestFindings(t *testing.T) {
	t.Parallel()
	sql := func(statements ...string) func(*Env) {
		return func(env *Env) {
			for _, statement := range statements {
				env.DB.MustExec(statement)
			}
		}
	}
	row := func(name, value string) func(*Env) { return func(env *Env) { put(env, "wp_options", name, value) } }
	mutex := func(life time.Duration) func(*Env) {
		return row("_agents_api_run_lock_"+strings.Repeat("a", 64), fmt.Sprintf(`{"token":%q,"expires_at":%d}`, secret, time.Now().Add(life).Unix()))
	}
	const noNetworkPlugin = "DELETE FROM wp_sitemeta WHERE meta_key='active_sitewide_plugins'"
	for name, c := range map[string]struct {
		change func(*Env)
		want   []string
	}{
		"wrong prefix":    {func(env *Env) { env.Config.Database.TablePrefix = "blog_" }, []string{"fault prefix try --table-prefix 'wp_'"}},
		"a site's prefix": {func(env *Env) { env.Config.Database.TablePrefix, env.Config.Layout = "wp_2_", "rows" }, []string{"fault prefix give --table-prefix 'wp_'", "warning plugin site 1"}},
		"no table":        {sql("DROP TABLE wp_options, wp_2_options"), []string{"fault prefix --create-table"}},
		"a site has none": {sql("DROP TABLE wp_2_options"), []string{"warning sites site 2"}},
		"engine and key": {
			sql("ALTER TABLE wp_options DROP INDEX option_name", "ALTER TABLE wp_sitemeta ENGINE=MyISAM", "ALTER TABLE wp_2_options ROW_FORMAT=DEFAULT, ENGINE=MyISAM"),
			[]string{"fault tables | remove duplicate names", "fault tables | run ALTER TABLE wp_sitemeta ENGINE=InnoDB", "fault tables wp_2_options is MyISAM"},
		},
		"utf8mb3": {sql("DELETE FROM wp_2_options", "ALTER TABLE wp_2_options CONVERT TO CHARACTER SET utf8mb3"), []string{"warning charset wp_2_options CONVERT TO"}},
		"latin1":  {sql("DELETE FROM wp_2_options", "ALTER TABLE wp_2_options CONVERT TO CHARACTER SET latin1"), []string{"fault charset DB_CHARSET is latin1"}},

		"unknown source": {func(env *Env) { env.Config.Sessions = "ftp://u:" + secret + "@127.0.0.1" }, []string{"fault sessions --sessions must be"}},
		"rival source":   {func(env *Env) { env.Config.Sessions = "builtin" }, []string{"fault sessions | use --sessions table"}},
		"no source":      {func(env *Env) { env.Config.Sessions = "none" }, []string{"warning sessions none"}},
		"broken source":  {sql("ALTER TABLE wp_datamachine_chat_sessions RENAME COLUMN owner_key_hash TO other"), []string{"fault sessions owner_key_hash"}},
		"empty source": {
			sql("DROP TABLE wp_datamachine_chat_sessions", "DELETE FROM wp_posts", "DELETE FROM wp_2_posts"), []string{"warning sessions no site has a session post"},
		},
		"no layout":      {func(env *Env) { env.Config.Layout = "" }, []string{"fault layout --layout agents-api"}},
		"unknown layout": {func(env *Env) { env.Config.Layout = "row" }, []string{"fault layout no layout", "fault layout shows agents-api"}},
		"corrupt marker": {row("runctl_marker", secret), []string{"fault layout cannot be read", "fault rows --quarantine runctl_marker"}},
		"later release":  {row("runctl_marker", `{"v":4,"name":"runctl_marker"}`), []string{"fault layout cannot be read", "fault rows | upgrade runctl"}},

		"clock ahead":  {func(env *Env) { env.Advance(time.Hour) }, []string{"fault clock ahead of"}},
		"clock behind": {func(env *Env) { env.Advance(-14 * time.Second) }, []string{"warning clock behind"}},
		"large state": {
			row(stateRow, phpserial.Marshal(phpserial.Array{{Key: "filler", Value: strings.Repeat(secret, 100_000)}})), []string{"warning sizes has 1.1 MiB"},
		},
		"autoloaded": {
			sql("UPDATE wp_options SET autoload='auto' WHERE option_name='"+stateRow+"'", "UPDATE wp_2_options SET autoload='yes'  WHERE option_name='"+workerRow+"'"),
			[]string{"fault autoload " + stateRow, "fault autoload UPDATE wp_2_options SET autoload='no'"},
		},
		"corrupt state":  {row(stateRow, `a:1:{s:99:"`+secret+`";}`), []string{"fault rows all its runs and messages"}},
		"corrupt lease":  {func(env *Env) { put(env, "wp_2_options", workerRow, secret) }, []string{"fault rows --quarantine " + workerRow + " --site 2"}},
		"another's junk": {row("runctl_settings", secret), nil},

		"live mutex":  {mutex(15 * time.Second), nil},
		"stuck mutex": {mutex(time.Hour), []string{"fault locks DELETE FROM wp_options"}},
		"stuck lease": {row(workerRow, `a:1:{s:10:"expires_at";i:4102444800;}`), []string{"warning locks until 2100-01-01"}},
		"empty lease": {row(workerRow, "a:0:{}"), []string{"warning locks empty lease"}},

		"no plugin": {sql(noNetworkPlugin), []string{"warning plugin must-use", "warning plugin site 2"}},
		"plugin on one site": {
			sql(noNetworkPlugin, `UPDATE wp_options SET option_value='a:1:{i:0;s:19:"runctl-1/runctl.php";}' WHERE option_name='active_plugins'`),
			[]string{"warning plugin site 2"},
		},
		"plugin only for leases": {func(env *Env) {
			env.Config.Layout = "rows"
			sql(noNetworkPlugin, "DELETE FROM wp_options WHERE option_name LIKE 'datamachine%'")(env)
		}, []string{"warning plugin site 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, _ := site(t, "multisite.sql")
			c.change(env)
			expect(t, examine(t, env), c.want...)
		})
	}
}

func TestWrongCharsetIsSuspectedFirst(t *testing.T) {
	t.Parallel()
	env, db := site(t, "single-site.sql")
	env.Config.Database.DB = withCharset(t, db, "latin1")
	report := examine(t, env)
	for _, f := range report.Findings {
		if f.Level == doctor.Fault && !strings.HasPrefix(f.Fix, "first try --wp-config") {
			t.Errorf("%+v does not suspect the charset", f)
		}
	}
	if report.Faults == 0 {
		t.Errorf("no row looks corrupt:\n%s", report)
	}
	refuse(t, env, 0, workerRow+"_publish", "charset would lose")
}

func TestLegacyCharsetIsAWarningBesidePHP(t *testing.T) {
	t.Parallel()
	env, db := site(t, "single-site.sql")
	env.Config.Database.DB = withCharset(t, db, "gbk")
	if report := examine(t, env).String(); !strings.Contains(report, "WordPress connects in gbk") {
		t.Errorf("no warning in:\n%s", report)
	}
}

func withCharset(t *testing.T, db *testdb.DB, charset string) string {
	t.Helper()
	cfg := db.Config.Clone()
	if err := cfg.Apply(mysql.Charset(charset, "")); err != nil {
		t.Fatal(err)
	}
	return cfg.FormatDSN()
}

func TestLayoutThatDisagrees(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.Start(t)
	env.Config.Layout = "agents-api"
	expect(t, examine(t, env), "fault layout records rows")
}

func TestAccount(t *testing.T) {
	t.Parallel()
	env, db := site(t, "single-site.sql")
	cfg := db.Config.Clone()
	cfg.User, cfg.Passwd = "doctor_"+rand.Text()[:8], secret
	// An anonymous account at localhost would be matched before one at %.
	host := column(t, env, "SELECT SUBSTRING_INDEX(USER(), '@', -1)")[0]
	account := fmt.Sprintf("'%s'@'%s'", cfg.User, host)
	db.MustExec("CREATE USER " + account + " IDENTIFIED BY '" + secret + "'")
	t.Cleanup(func() { db.MustExec("DROP USER " + account) })
	env.Config.Database.DB = cfg.FormatDSN()
	expect(t, examine(t, env), "fault connection Access denied")

	db.MustExec("GRANT SELECT ON " + cfg.DBName + ".* TO " + account)
	expect(t, examine(t, env), "fault grants GRANT INSERT, UPDATE, DELETE ON wp_options")
	db.MustExec("GRANT INSERT, UPDATE ON wp_options TO " + account)
	expect(t, examine(t, env), "fault grants may not DELETE on")
	db.MustExec("GRANT DELETE ON wp_options TO " + account)
	expect(t, examine(t, env))

	db.MustExec("ALTER USER " + account + " WITH MAX_QUERIES_PER_HOUR 75000")
	expect(t, examine(t, env), "warning connection MAX_QUERIES_PER_HOUR 75000")

	cfg.Passwd += "-mistyped"
	for _, dsn := range []string{cfg.FormatDSN(), "mysql://u:" + secret + "#@" + cfg.Addr + "/db"} {
		env.Config.Database.DB = dsn
		expect(t, examine(t, env), "fault connection ")
	}
}

func TestServerSettings(t *testing.T) {
	t.Parallel()
	testdb.Tool(t, "mariadbd")
	private, err := testdb.Start(testdb.Options{Args: []string{"--max-allowed-packet=1M"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(private.Stop)
	db := testdb.NewOn(t, private.DSN(""))
	env := On(t, db)
	env.Config.CreateTable, env.Config.Layout = true, "agents-api"
	env.Start(t).Stop()
	put(env, "wp_options", stateRow, phpserial.Marshal(phpserial.Array{{Key: "filler", Value: strings.Repeat("x", 600_000)}}))

	// Only a private server shows its transactions promptly: the list is cached
	// for as long as anyone keeps reading it.
	env.Config.Database.LockWait = time.Second
	tx := db.MustBegin()
	tx.MustExec("UPDATE wp_options SET autoload='off' WHERE option_name='runctl_marker'")
	var connection, idleSeconds int
	if err := tx.Get(&connection, "SELECT CONNECTION_ID()"); err != nil {
		t.Fatal(err)
	}
	testwait.Until(t, "the transaction to be idle past --lock-wait", func() bool {
		if err := db.Get(&idleSeconds, "SELECT TIME FROM information_schema.PROCESSLIST WHERE ID = ?", connection); err != nil {
			t.Fatal(err)
		}
		return idleSeconds > 1
	})
	sizes := []string{"warning sizes max_allowed_packet is 1.0 MiB", "fault sizes over half"}
	expect(t, examine(t, env), append(sizes, "warning locks KILL")...)
	tx.Rollback()

	db.MustExec("SET GLOBAL read_only=1")
	env.Config.Database.LockWait = time.Minute
	expect(t, examine(t, env), append([]string{"fault connection read-only"}, sizes...)...)
}

func TestSQLiteFileIsLeftAlone(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.DB.MustExec("CREATE TABLE another_programs (x)")
	before, err := os.ReadFile(env.Config.Database.DB)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, examine(t, env), "fault connection not a SQLite database that runctl has used")
	if after, _ := os.ReadFile(env.Config.Database.DB); string(after) != string(before) {
		t.Error("doctor changed the file")
	}

	env.Config.Database.DB = filepath.Join(t.TempDir(), "mistyped.db")
	expect(t, examine(t, env), "fault connection no such file")
	refuse(t, env, 0, stateRow, "no such file")
	if _, err := os.Stat(env.Config.Database.DB); err == nil {
		t.Error("doctor made the file")
	}
}

func TestCallbackIsAsked(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	callback := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(status.Load()))
		w.Write([]byte(`{"owner":"user:1"}`))
	}))
	defer callback.Close()
	env := SQLite(t)
	env.Start(t)
	env.Config.Sessions = callback.URL + "?key=" + secret
	expect(t, examine(t, env), "fault sessions --callback-secret")
	env.Config.CallbackSecret = secret + secret
	for code, want := range map[int32][]string{404: nil, 401: {"fault sessions answered 401"}, 200: {"fault sessions does not exist"}} {
		status.Store(code)
		expect(t, examine(t, env), want...)
	}
	callback.Close()
	expect(t, examine(t, env), "fault sessions reachable")
}

func TestLongReportsAreCut(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.Start(t)
	env.DB.MustExec("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i<450)" +
		" INSERT INTO wp_options (option_name, option_value, autoload) SELECT printf('runctl_run_%064d', i), '', 'no' FROM n")
	if report := examine(t, env); report.Faults != 450 || len(report.Findings) > 70 || !strings.Contains(report.String(), "and 400 more") {
		t.Errorf("got:\n%s", report)
	}
}

func TestLiveTrafficIsNoFault(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	c := env.Start(t).As("user:2")
	c.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	c.Post("/v1/runs", Obj{"session_id": "s"}).Want(201)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 100 {
			c.Post("/v1/sessions/s/messages", Obj{"message": "m"}).Want(202)
			c.Post("/v1/sessions/s/claim", nil).Want(200)
		}
	}()
	for {
		if report := doctor.Examine(t.Context(), doctor.Settings{Database: env.Config.Database}); report.Faults > 0 {
			t.Errorf("got:\n%s", report)
		}
		select {
		case <-done:
			return
		default:
		}
	}
}

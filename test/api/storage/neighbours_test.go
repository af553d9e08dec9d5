package storage_test

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// writeSessionRows writes a bound run with an event, messages, a claim and a replay. A sweep deletes them all.
func writeSessionRows(c *Client, session string) {
	path := "/v1/sessions/" + session
	StartRun(c, "r", "", "t").Want(201)
	StartRun(c, "r", session, "t").Want(200)
	c.With("Idempotency-Key", "k").Post(path+"/messages", Obj{"message": "one"}).Want(202)
	claim := c.Post(path+"/claim", Obj{"ack_seconds": 600}).Want(200)
	c.Post(path+"/ack", Obj{"claim_id": claim.Text("claim_id")}).Want(204)
	c.Post(path+"/messages", Obj{"message": "two"}).Want(202)
	c.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "step"}).Want(201)
	c.Post("/v1/runs/r/finish", Obj{"claim_token": "t"}).Want(200)
}

func writeLeaseRows(backend *Client) {
	token := backend.Post("/v1/leases/job/acquire", Obj{"ttl_seconds": 600}).Want(201).Text("token")
	backend.Post("/v1/leases/job/swap", Obj{"token": token, "key": token, "expected": nil, "value": "v"}).Want(200)
	backend.Post("/v1/leases/job/release", Obj{"token": token}).Want(204)
}

func sweepPastRetention(t *testing.T, env *Env, replica *Replica) {
	t.Helper()
	env.Advance(env.Config.Retention + 2*time.Hour)
	replica.Sweep(t)
}

func TestWordPressKeepsItsSchemaAndOptions(t *testing.T) {
	t.Parallel()
	_, network := Dumps(t)
	network.EachLayout(t, func(t *testing.T, env *Env) {
		facts := func() (all []string) {
			const theirs = " WHERE autoload NOT IN ('no','off') OR option_name NOT REGEXP '^(runctl|_?agents_api)_'"
			for _, query := range []string{
				"SELECT CONCAT_WS(' ',TABLE_NAME,COLUMN_NAME,COLUMN_TYPE) FROM information_schema.COLUMNS WHERE TABLE_SCHEMA=DATABASE()",
				"SELECT CONCAT_WS(' ',TABLE_NAME,INDEX_NAME,COLUMN_NAME) FROM information_schema.STATISTICS WHERE TABLE_SCHEMA=DATABASE()",
				"SELECT CONCAT_WS(' ',option_name,autoload,option_value) FROM wp_options" + theirs,
				"SELECT CONCAT_WS(' ',option_name,autoload,option_value) FROM wp_2_options" + theirs,
			} {
				var rows []string
				if err := env.DB.Select(&rows, query+" ORDER BY 1"); err != nil {
					t.Fatal(err)
				}
				all = append(all, rows...)
			}
			return all
		}
		before := facts()
		unchanged := func() {
			t.Helper()
			if after := facts(); !slices.Equal(after, before) {
				t.Errorf("there were %d facts, and are %d; the new ones are %.300q", len(before), len(after),
					slices.DeleteFunc(slices.Clone(after), func(fact string) bool { return slices.Contains(before, fact) }))
			}
		}
		forbidden := regexp.MustCompile(`(?i)(^|;)\s*(CREATE|ALTER|DROP|RENAME|TRUNCATE|LOCK)\b`)
		ProxyDatabase(t, env).Intercept(func(statement string) storetest.Fate {
			if forbidden.MatchString(statement) {
				t.Errorf("sent %s", statement)
			}
			return storetest.Deliver
		})

		replica := env.Start(t)
		writeSessionRows(replica.As("user:2"), network.ID("alice_site"))
		writeSessionRows(replica.As("user:3").With("Runctl-Site", "2").With("Runctl-Workspace", "team:acme"), network.ID("bob_team_site2"))
		writeLeaseRows(replica.Client)
		unchanged()
		sweepPastRetention(t, env, replica)
		unchanged()
	})
}

// A backup's snapshot keeps deleted rows in the index, and inserting such a name
// again locks the gaps beside it.
func TestWordPressWritesWhileWeCommitDuringABackup(t *testing.T) {
	t.Parallel()
	single, _ := Dumps(t)
	single.EachLayout(t, func(t *testing.T, env *Env) {
		connect := func(statements ...string) func(string) error {
			conn, err := env.DB.Connx(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { conn.Close() })
			exec := func(statement string) error {
				_, err := conn.ExecContext(t.Context(), statement)
				return err
			}
			for _, statement := range statements {
				if err := exec(statement); err != nil {
					t.Fatal(err)
				}
			}
			return exec
		}
		const repeatable = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"
		wordpress := connect(repeatable, "SET SESSION innodb_lock_wait_timeout=1")
		backup := connect(repeatable, "START TRANSACTION WITH CONSISTENT SNAPSHOT", "SELECT COUNT(*) FROM wp_options")
		defer backup("ROLLBACK")

		proxy := ProxyDatabase(t, env)
		replica := env.Start(t)
		writeSessionRows(replica.As("user:2"), single.ID("alice_site"))
		sweepPastRetention(t, env, replica)
		env.DB.MustExec("DELETE FROM wp_options WHERE option_name LIKE '_agents_api_run_lock_%'") // as PHP releases

		// Each of our transactions now stops, with all its locks, while WordPress
		// adds options that sort right beside ours, and changes and deletes others.
		var mu sync.Mutex
		commits := 0
		proxy.Intercept(func(statement string) storetest.Fate {
			if !storetest.Commits(statement) {
				return storetest.Deliver
			}
			mu.Lock()
			defer mu.Unlock()
			commits++
			before, after := fmt.Sprintf("runctk%03d", commits), fmt.Sprintf("runctm%03d", 999-commits)
			for _, write := range []string{
				fmt.Sprintf("INSERT INTO wp_options (option_name,option_value) VALUES ('%s',''), ('%s',''), ('_aa%[1]s',''), ('_transient_%[2]s',''), ('blogname','%[1]s')"+
					" ON DUPLICATE KEY UPDATE option_value=VALUES(option_value)", before, after),
				"UPDATE wp_options SET option_value='changed' WHERE option_name='" + after + "'",
				"DELETE FROM wp_options WHERE option_name='" + before + "'",
			} {
				if err := wordpress(write); err != nil {
					t.Errorf("%s: %v", write, err)
				}
			}
			return storetest.Deliver
		})
		writeSessionRows(replica.As("user:2"), single.ID("alice_site"))
		sweepPastRetention(t, env, replica)
		proxy.Intercept(nil)
		mu.Lock()
		defer mu.Unlock()
		if commits == 0 {
			t.Error("no commit was seen")
		}
	})
}

package compat_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/migrate"
	"github.com/runctl/runctl/internal/phpserial"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/wordpress"
	"github.com/runctl/runctl/test/proc"
)

// runImport runs the real command, and checks how it ends and what it says.
func runImport(t *testing.T, env *Env, succeeds bool, flags string, says ...string) {
	t.Helper()
	out, err := exec.Command(proc.Binary(t), append([]string{"import", "--db", env.Config.Database.DB, "--lock-wait=30s", "--lock-ttl=30s"}, strings.Fields(flags)...)...).CombinedOutput()
	if (err == nil) != succeeds {
		t.Fatalf("import %s: %v\n%s", flags, err, out)
	}
	for _, text := range says {
		if !strings.Contains(string(out), text) {
			t.Errorf("import %s does not say %q:\n%s", flags, text, out)
		}
	}
}

// importUntil runs an import that calls interrupt after each site or workspace.
func importUntil(t *testing.T, env *Env, interrupt func(cancel func())) error {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	st, install, err := env.Config.Database.Open(ctx, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	_, err = migrate.Import(ctx, st, install, migrate.ImportOptions{Retention: time.Hour, Progress: func(migrate.Imported) { interrupt(cancel) }})
	return err
}

// onRows starts a replica that insists on the rows layout.
func onRows(t *testing.T, env *Env) *Replica {
	t.Helper()
	env.Config.Layout = layout.RowsName
	return env.Start(t)
}

func checksum(t *testing.T, env *Env) (sum string) {
	t.Helper()
	if err := env.DB.Get(&sum, "SELECT CONCAT(COUNT(*),':',SUM(CRC32(CONCAT(option_name,option_value)))) FROM wp_options"); err != nil {
		t.Fatal(err)
	}
	return sum
}

// readAll makes every read of every run and session in the recorded calls, as
// each of their callers, and returns the replies that found something.
func readAll(t *testing.T, env *Env, d dump) map[string]string {
	t.Helper()
	replies := map[string]string{}
	for _, source := range []string{"table", "posts"} {
		env.Config.Sessions = source
		replica := env.Start(t)
		for _, op := range d.Operations {
			result, _ := op.Result.(map[string]any)
			if result["run_id"] == nil {
				continue
			}
			runPath, sessionPath := "/v1/runs/"+url.PathEscape(result["run_id"].(string)), "/v1/sessions/"+url.PathEscape(result["session_id"].(string))
			paths := []string{runPath, runPath + "/events", sessionPath + "/messages", sessionPath}
			if op.Workspace != nil && op.Workspace.Type == "site" {
				paths = paths[:2] // its session is merged with the site's own
			}
			for _, path := range paths {
				if reply := op.caller(replica.Client).Get(path); reply.Status == 200 {
					replies[fmt.Sprint(op.BlogID, op.Workspace, op.Owner, path)] = string(reply.Body)
				}
			}
		}
		replica.Stop()
	}
	return replies
}

func TestImportGivesTheSameReads(t *testing.T) {
	eachDump(t, func(t *testing.T, env *Env, d dump) {
		before := readAll(t, env, d)
		backups := map[[2]string]string{}
		for _, row := range d.Rows {
			if strings.HasPrefix(row.Name, wordpress.StateName) {
				backups[[2]string{row.Table, row.Name}] = stored(t, env, row.Table, row.Name)
			}
		}

		sum := checksum(t, env)
		runImport(t, env, true, "--dry-run", "stop every runctl replica", "Would import")
		if checksum(t, env) != sum {
			t.Error("the dry run wrote")
		}
		runImport(t, env, true, "", wordpress.StateName+" in wp_options", "Imported")
		runImport(t, env, false, "", "already on the rows layout")
		if _, err := env.TryStart(t); err == nil {
			t.Error("a replica started on the old layout")
		}
		for row, value := range backups {
			if stored(t, env, row[0], row[1]) != "" || stored(t, env, row[0], migrate.BackupPrefix+row[1]) != value {
				t.Errorf("%s in %s did not become its backup", row[1], row[0])
			}
		}

		env.Config.Layout = layout.RowsName
		after, joined, deadline := readAll(t, env, d), 0, regexp.MustCompile(`,"deadline_at":"[^"]*"`)
		for read, want := range before {
			// The import gives PHP's runs a deadline.
			if got, want := deadline.ReplaceAllString(after[read], ""), deadline.ReplaceAllString(want, ""); got != want && strings.Contains(got, `"latest_run_id":"run_explicit_site"`) {
				joined++ // the session's run in workspace site:1 is now among its others
			} else if got != want {
				t.Errorf("%s:\n got %s\nwant %s", read, got, want)
			}
		}
		if len(before) < 60 || joined != 1 {
			t.Errorf("%d reads were compared, and %d sessions merged", len(before), joined)
		}
	})
}

// A scene is state of every kind that runctl adds to PHP's, in one workspace.
type scene struct {
	workspace          string
	open, acked, reply string
}

func (s *scene) client(r *Replica) *Client {
	return r.As("user:2").With("Runctl-Workspace", s.workspace)
}

func (s *scene) path(rest string) string { return "/v1/sessions/in-" + s.workspace + rest }

func (s *scene) set(r *Replica) {
	c, id := s.client(r), "run-"+s.workspace
	c.Post("/v1/sessions", Obj{"session_id": "in-" + s.workspace}).Want(201)
	c.Post("/v1/runs", Obj{"run_id": id, "session_id": "in-" + s.workspace, "claim_token": "t", "ttl_seconds": 3600, "metadata": Obj{"a": Obj{}}}).Want(201)
	c.Post("/v1/runs/"+id+"/events", Obj{"claim_token": "t", "type": "progress"}).Want(201)
	s.reply = c.With("Idempotency-Key", "k").Post(s.path("/messages"), Obj{"message": "acked"}).Want(202).Text("queued_message_id")
	s.acked = c.Post(s.path("/claim"), Obj{"ack_seconds": 600}).Text("claim_id")
	c.Post(s.path("/ack"), Obj{"claim_id": s.acked}).Want(204)
	c.Post(s.path("/messages"), Obj{"message": "held"}).Want(202)
	c.Post(s.path("/messages"), Obj{"message": "returned", "client_context": Obj{"a": Obj{}}}).Want(202)
	c.Post(s.path("/nack"), Obj{"claim_id": c.Post(s.path("/claim"), Obj{"ack_seconds": 600}).Text("claim_id")}).Want(204)
	s.open = c.Post(s.path("/claim"), Obj{"ack_seconds": 600, "limit": 1}).Text("claim_id")

	c.Post("/v1/runs", Obj{"run_id": "erased-" + s.workspace, "session_id": c.Post("/v1/sessions", nil).Text("session_id")}).Want(201)
	c.Delete("/v1/sessions/" + c.Get("/v1/runs/erased-"+s.workspace).Text("session_id")).Want(204)
}

func (s *scene) check(r *Replica) {
	c, id := s.client(r), "run-"+s.workspace
	c.Get("/v1/runs/"+id).Has("status", "running").Has("metadata.a", Obj{})
	c.Get("/v1/runs/"+id+"/events").Has("events.*.type", "[run_started progress]")
	c.Get(s.path("")).Has("active_run_ids", []string{id}).Has("queued", 1).Has("in_flight", 1)
	c.Get(s.path("/messages")).Has("messages.*.attempt", "[2]").Has("messages.0.client_context.a", Obj{})
	c.With("Idempotency-Key", "k").Post(s.path("/messages"), Obj{"message": "acked"}).Has("queued_message_id", s.reply)
	c.Post(s.path("/ack"), Obj{"claim_id": s.acked}).Want(204)
	c.Post("/v1/runs", Obj{"run_id": "erased-" + s.workspace}).Refused(409, "already_started")
}

func TestImportCarriesOurOwnRowsAfterAnyInterruption(t *testing.T) {
	t.Parallel()
	env, replica, _ := besidePHP(t, nil)
	scenes := []*scene{{workspace: ""}, {workspace: "site:1"}, {workspace: "team:1"}}
	for _, s := range scenes {
		s.set(replica)
	}
	replica.Stop()

	for stopAt := range 2 {
		copied := 0
		err := importUntil(t, env, func(cancel func()) {
			copied++
			if copied > stopAt {
				cancel()
			}
		})
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("the import was not interrupted: %v", err)
		}
		// The old layout is whole, and the next import sees what it does meanwhile.
		replica = env.Start(t)
		replica.Sweep(t)
		for _, s := range scenes {
			s.check(replica)
			c := s.client(replica)
			c.Delete(s.path("/messages/") + c.Post(s.path("/messages"), Obj{"message": "withdrawn"}).Text("queued_message_id")).Want(204)
		}
		replica.Stop()
	}

	runImport(t, env, true, "", "Imported: runs 3, events 6, messages 3")
	replica = onRows(t, env)
	replica.Sweep(t)
	for _, s := range scenes {
		s.check(replica)
		c := s.client(replica)
		c.Post(s.path("/nack"), Obj{"claim_id": s.open}).Want(204)
		c.Post(s.path("/claim"), nil).Has("messages.*.message", "[held returned]").Has("messages.*.attempt", "[3 2]")
		c.Post("/v1/runs/run-"+s.workspace+"/events", Obj{"claim_token": "t", "type": "more"}).Want(201).Has("id", 2)
	}

	env.Advance(2 * time.Hour)
	replica.Sweep(t)
	env.Advance(2 * env.Config.Retention)
	replica.Sweep(t)
	var left []string
	if err := env.DB.Select(&left, "SELECT option_name FROM wp_options WHERE option_name REGEXP '^runctl_(run|event|message|head|claim|ack|replay)_|agents_api_run_lock'"); err != nil || len(left) > 0 {
		t.Errorf("after retention there remain %v (%v)", left, err)
	}
}

func TestImportMergesASessionThatIsInBothOfASitesRows(t *testing.T) {
	t.Parallel()
	env, replica, alice := besidePHP(t, nil)
	var claims []string
	for i, c := range []*Client{alice, alice.With("Runctl-Workspace", "site:1")} {
		c.Post("/v1/runs", Obj{"run_id": fmt.Sprint("r", i), "session_id": "s"}).Want(201)
		c.Post("/v1/sessions/s/messages", Obj{"message": fmt.Sprint("held", i)}).Want(202)
		claims = append(claims, c.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 600}).Text("claim_id"))
		c.Post("/v1/sessions/s/messages", Obj{"message": fmt.Sprint("waiting", i)}).Want(202)
	}
	replica.Stop()
	runImport(t, env, true, "")
	alice = onRows(t, env).As("user:2")
	alice.Get("/v1/sessions/s").Has("active_run_ids", "[r0 r1]").Has("latest_run_id", "r1")
	alice.Post("/v1/sessions/s/ack", Obj{"claim_id": claims[1]}).Refused(409, "claim_expired")
	alice.Post("/v1/sessions/s/ack", Obj{"claim_id": claims[0]}).Want(204)
	alice.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", "[held1 waiting0 waiting1]")
}

func TestImportNamesWhatItCannotCarry(t *testing.T) {
	t.Parallel()
	env, replica, alice := besidePHP(t, nil)
	alice.Post("/v1/runs", Obj{"run_id": "twice", "session_id": "s", "metadata": Obj{"from": "site"}}).Want(201)
	alice.With("Runctl-Workspace", "site:1").Post("/v1/runs", Obj{"run_id": "twice", "session_id": "s"}).Want(201)
	replica.Stop()
	php := startPeer(t, env)
	php.do("start", " padded ", "")
	php.do("enqueue", "twice", "carried")
	state, queue := dig(t, siteRow(t, env)), dig(t, siteRow(t, env), "queues", "s")
	ownerless := without(dig(t, siteRow(t, env), "queues", "s", "0"), "_owner").Set("queued_message_id", "ownerless")
	setRow(env, wordpress.StateName, phpserial.Marshal(state.Set("queues", phpserial.Array{}.Set("s", queue.Set("1", ownerless)))))
	corrupt := wordpress.StateName + "_workspace_" + strings.Repeat("0", 64)
	setRow(env, corrupt, "junk")

	named, sum := []string{`"twice" collides`, `" padded "`, `"ownerless"`, corrupt}, checksum(t, env)
	runImport(t, env, false, "--dry-run", named...)
	runImport(t, env, false, "", slices.Concat(named, []string{"--leave-behind"})...)
	if checksum(t, env) != sum {
		t.Error("the refused import wrote")
	}
	runImport(t, env, true, "--leave-behind", named...)
	if stored(t, env, "wp_options", migrate.BackupPrefix+corrupt) != "junk" {
		t.Error("the corrupt row has no backup")
	}
	alice = onRows(t, env).As("user:2")
	alice.Get("/v1/runs/twice").Has("metadata.from", "site")
	alice.Get("/v1/sessions/s").Has("active_run_ids", "[twice]").Has("queued", 1)
}

func TestImportDoesNotSwitchWhileOthersWrite(t *testing.T) {
	t.Parallel()
	env, replica, _ := besidePHP(t, nil)
	replica.Stop()
	php := startPeer(t, env)
	php.do("start", "r", "")
	php.do("enqueue", "r", "claimed meanwhile")

	if err := importUntil(t, env, func(func()) { php.do("claim", "", "") }); !errors.Is(err, migrate.ErrStillInUse) {
		t.Fatalf("an import beside PHP: %v", err)
	}
	php.do("enqueue", "r", "later")
	if err := importUntil(t, env, func(func()) { runImport(t, env, true, "") }); !errors.Is(err, migrate.ErrStillInUse) {
		t.Fatalf("an import that another overtook: %v", err)
	}
	alice := onRows(t, env).As("user:2")
	alice.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", "[later]")

	// PHP is gone, so its run now has a deadline.
	alice.Get("/v1/runs/r").Has("status", "running")
	env.Advance(time.Hour)
	alice.Get("/v1/runs/r").Has("status", "stalled")
}

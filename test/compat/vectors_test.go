package compat_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout/agentsapi"
	"github.com/runctl/runctl/internal/layout/agentsapi/phpstate"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

func TestRowNamesArePHPs(t *testing.T) {
	t.Parallel()
	for _, v := range recorded(t).Vectors.StateNames {
		c := session.Caller{Site: wordpress.Site{BasePrefix: "wp_", ID: v.BlogID, MainID: 1, HomeID: 1}}
		if v.Multisite {
			c.Site.Network = 1
		}
		if v.Input != nil {
			var err error
			c.Workspace, err = session.ParseWorkspace(v.Input.Type + ":" + v.Input.ID)
			switch {
			case strings.Contains(v.Input.Type, ":"): // a header cannot say this
				continue
			case v.Error != "":
				if err == nil {
					t.Errorf("%q is accepted, and PHP refuses it", *v.Input)
				}
				continue
			case strings.ContainsAny(v.Input.ID, "\x00\f"): // nor this, but an import meets its row
				c.Workspace = session.Workspace{Type: v.Input.Type, ID: strings.Trim(v.Input.ID, "\x00\v")}
			case err != nil:
				t.Errorf("%q: %v", *v.Input, err)
			}
		}
		state := agentsapi.StateRow(agentsapi.New(&store.Store{}, agentsapi.Options{}).Scope(c))
		mutex := agentsapi.MutexOf(c.Site, state)
		if got, want := fmt.Sprint(state, mutex), fmt.Sprintf("%s in %s %s in %s", v.Name, v.Table, v.LockName, v.LockTable); got != want {
			t.Errorf("site %d, workspace %q:\n got %s\nwant %s", v.BlogID, c.Workspace, got, want)
		}
	}
}

func TestMutexesExpireAsInPHP(t *testing.T) {
	t.Parallel()
	for _, v := range recorded(t).Vectors.MutexExpired {
		if store.MutexLive(v.Value, time.Now()) == v.Expired {
			t.Errorf("%q: PHP says that expired is %v", v.Value, v.Expired)
		}
	}
}

func TestRowsDecodeAsInPHP(t *testing.T) {
	t.Parallel()
	for _, v := range recorded(t).Vectors.StateDecoding {
		state, err := phpstate.Decode(v.Stored)
		if (err != nil) != (v.Error != "") {
			t.Errorf("%q: got %v, and PHP %q", v.Stored, err, v.Error)
		} else if err == nil && state.Encode() != v.Rewritten {
			t.Errorf("%q is rewritten as %q, want %q", v.Stored, state.Encode(), v.Rewritten)
		}
	}
}

func TestACorruptRowIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	env, _, alice := besidePHP(t, nil)
	for _, v := range recorded(t).Vectors.StateDecoding {
		if v.Error == "" {
			continue
		}
		setRow(env, wordpress.StateName, v.Stored)
		alice.Post("/v1/runs", Obj{"session_id": "s"}).Refused(409, "state_corrupt")
		alice.Get("/v1/runs/r").Refused(409, "state_corrupt")
		alice.With("Runctl-Workspace", "team:1").Post("/v1/runs", nil).Want(201)
		if got := siteRow(t, env); got != v.Stored {
			t.Errorf("%q became %q", v.Stored, got)
		}
	}
}

func TestDumpedRowsAreWrittenBackByteForByte(t *testing.T) {
	eachDump(t, func(t *testing.T, env *Env, d dump) {
		states := 0
		for _, row := range d.Rows {
			if !strings.HasPrefix(row.Name, wordpress.StateName) {
				continue
			}
			state, err := phpstate.Decode(stored(t, env, row.Table, row.Name))
			if err != nil {
				t.Fatal(err)
			}
			states++
			if fmt.Sprintf("%x", sha256.Sum256([]byte(state.Encode()))) != row.SHA256 {
				t.Errorf("%s in %s is encoded otherwise than by PHP", row.Name, row.Table)
			}
		}
		if states < 4 {
			t.Errorf("only %d state rows were found", states)
		}

		// The same through the server, which makes two changes that cancel out.
		before, replica := siteRow(t, env), env.Start(t)
		alice := replica.As("user:2")
		messages := "/v1/sessions/" + alice.Get("/v1/runs/run_running").Want(200).Text("session_id") + "/messages"
		id := alice.Post(messages, Obj{"message": "soon gone"}).Want(202).Text("queued_message_id")
		if siteRow(t, env) == before {
			t.Error("the message is not in PHP's row")
		}
		alice.Delete(messages + "/" + id).Want(204)
		env.Advance(100 * env.Config.Retention)
		replica.Sweep(t)
		if siteRow(t, env) != before {
			t.Error("the row changed")
		}
	})
}

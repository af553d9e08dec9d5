package layout_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jmoiron/sqlx"
	"go.uber.org/goleak"

	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/wordpress"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	site         = wordpress.Site{BasePrefix: "wp_", ID: 1, MainID: 1, HomeID: 1}
	scope        = layout.Scope{Home: site}
	alice, bob   = strings.Repeat("a", 64), strings.Repeat("b", 64)
	alices, bobs = layout.Ref{Scope: scope, Session: "s", Owner: alice}, layout.Ref{Scope: scope, Session: "s", Owner: bob}
)

// A fixture is a layout on an empty database, whose clock the test moves.
type fixture struct {
	*testing.T
	layout.Layout
	store *store.Store
	db    *sqlx.DB
	skew  time.Duration
}

// eachLayout runs the test on both layouts, on SQLite and on the test server.
func eachLayout(t *testing.T, test func(*fixture)) {
	t.Parallel()
	for _, name := range []string{"rows/sqlite", "rows/mysql", "agents-api/sqlite", "agents-api/mysql"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fixture{T: t}
			opts := store.Options{LockWait: time.Minute, LockTTL: time.Minute, Skew: func() time.Duration { return f.skew }}
			if strings.HasSuffix(name, "sqlite") {
				opts.SQLite = filepath.Join(t.TempDir(), "db")
				f.db = sqlx.MustOpen("sqlite", "file:"+opts.SQLite+"?_pragma=busy_timeout(60000)")
				t.Cleanup(func() { f.db.Close() })
			} else {
				db := testdb.New(t)
				opts.MySQL, f.db = db.Config, db.DB
			}
			var err error
			f.store, err = store.Open(t.Context(), opts)
			f.ok(err)
			t.Cleanup(func() { f.store.Close() })
			f.ok(f.store.CreateTable(t.Context(), scope.Table()))
			f.Layout = rows.New(f.store, site)
			if strings.HasPrefix(name, layout.AgentsAPIName) {
				f.Layout = agentsapi.New(f.store, agentsapi.Options{Retention: time.Hour})
			}
			test(f)
		})
	}
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// change runs a rule on a session, in a transaction of its own, and saves.
func (f *fixture) change(ref layout.Ref, rule func(layout.Session, *chat.Change) error) {
	f.Helper()
	f.ok(f.store.Update(f.Context(), []store.Key{f.Mutex(ref)}, nil, func(tx *store.Tx) error {
		stored, err := f.Open(tx, ref)
		if err != nil {
			return err
		}
		c := &chat.Change{State: stored.State(), Settings: chat.Settings{Retention: time.Hour}, Now: tx.Now()}
		if err := rule(stored, c); err != nil {
			return err
		}
		return stored.Save(c.Facts)
	}))
}

func (f *fixture) state(ref layout.Ref) (state *chat.State) {
	f.Helper()
	f.change(ref, func(_ layout.Session, c *chat.Change) error {
		state = c.State
		return nil
	})
	return state
}

func (f *fixture) start(ref layout.Ref, id string) {
	f.Helper()
	f.change(ref, func(_ layout.Session, c *chat.Change) error {
		_, err := c.Start(run.Start{ID: id, SessionID: ref.Session, Owner: ref.Owner, Token: "t", Metadata: exact}, record.NewID(""), chat.Busy{})
		return err
	})
}

func (f *fixture) changeRun(ref layout.Ref, id string, rule func(*chat.Change, *run.Run) error) {
	f.Helper()
	f.change(ref, func(stored layout.Session, c *chat.Change) error {
		r, err := stored.Run(id)
		if r == nil {
			return errors.Join(err, run.ErrNotFound)
		}
		return rule(c, r)
	})
}

func (f *fixture) finish(ref layout.Ref, id string) {
	f.Helper()
	f.changeRun(ref, id, func(c *chat.Change, r *run.Run) error { return c.Finish(r, "t", chat.Ending{Status: run.Completed}) })
}

func (f *fixture) emit(id string, texts ...string) {
	f.Helper()
	for _, text := range texts {
		f.changeRun(alices, id, func(c *chat.Change, r *run.Run) error {
			_, _, err := c.AppendEvent(r, "t", run.Event{Type: "delta", Message: text, Metadata: exact}, run.Sequence{})
			return err
		})
	}
}

func (f *fixture) send(ref layout.Ref, texts ...string) {
	f.Helper()
	for _, text := range texts {
		f.change(ref, func(stored layout.Session, c *chat.Change) error {
			_, err := c.Enqueue(queue.Message{ID: stored.NewMessageID(), Text: text, ClientContext: exact}, false)
			return err
		})
	}
}

// claim takes the n oldest messages, and holds them if claimID is set.
func (f *fixture) claim(n int, claimID string) {
	f.Helper()
	f.change(alices, func(stored layout.Session, c *chat.Change) error {
		oldest, err := stored.Waiting(n)
		c.ClaimMessages(oldest, queue.Claim{ID: claimID, AckSeconds: 60})
		return err
	})
}

// waiting returns the messages as "text/attempt", and checks them against the state.
func (f *fixture) waiting(ref layout.Ref) (texts []string) {
	f.Helper()
	var messages []queue.Message
	f.change(ref, func(stored layout.Session, _ *chat.Change) (err error) {
		messages, err = stored.Waiting(queue.MaxMessages)
		return err
	})
	for _, m := range messages {
		f.equal("the client context", m.ClientContext, exact)
		texts = append(texts, fmt.Sprint(m.Text, "/", m.Attempt))
	}
	f.equal("the depth", f.state(ref).Waiting, queue.Measure(messages...))
	return texts
}

// exact is JSON that a PHP array cannot hold as it is.
var exact = jsontext.Value(`{"z":{},"é":[1.50,12345678901234567890]}`)

func TestRunsComeBackAsTheyWereSaved(t *testing.T) {
	eachLayout(t, func(f *fixture) {
		for _, id := range []string{"one", "two", "three"} {
			f.start(alices, id)
		}
		f.finish(alices, "three")
		f.changeRun(alices, "one", func(c *chat.Change, r *run.Run) error {
			c.Cancel(r, nil)
			return nil
		})
		state := f.state(alices)
		f.equal("the active runs", []any{state.Active[0].ID, state.Active[0].Status, state.Active[1].ID, len(state.Active)}, "[one cancelling two 2]")
		f.equal("the latest run", []any{state.Latest.ID, state.Latest.Status}, "[three completed]")
		f.changeRun(alices, "one", func(_ *chat.Change, r *run.Run) error {
			f.equal("the run", []any{r.SessionID, r.Owner, r.Token, r.Cancelled, r.Events, r.Metadata, r.Deadline}, []any{"s", alice, "t", true, 2, exact, state.Active[0].Deadline})
			return nil
		})
	})
}

func TestAnyRangeOfEventsCanBeRead(t *testing.T) {
	eachLayout(t, func(f *fixture) {
		f.start(alices, "r")
		texts := []string{""} // run_started
		for i := range 140 {
			texts = append(texts, fmt.Sprint(i, strings.Repeat("é", i%9/8*2000)))
		}
		f.emit("r", texts[1:]...)
		f.change(alices, func(stored layout.Session, _ *chat.Change) error {
			r, err := stored.Run("r")
			for _, span := range [][2]int{{0, 141}, {0, 1}, {63, 65}, {64, 128}, {127, 141}, {141, 141}} {
				events, readErr := stored.Events(r, span[0], span[1])
				err = errors.Join(err, readErr)
				if len(events) != span[1]-span[0] {
					f.Errorf("%v has %d events", span, len(events))
				}
				for i, e := range events {
					f.equal("an event", []any{e.Position, e.Message, e.CreatedAt.IsZero()}, []any{span[0] + i, texts[span[0]+i], false})
				}
			}
			return err
		})
	})
}

func TestQueueKeepsItsOrderThroughClaims(t *testing.T) {
	eachLayout(t, func(f *fixture) {
		large := strings.Repeat("x", 10_000)
		f.start(alices, "r")
		f.send(alices, "1", "2", large, "4", "5")
		f.claim(1, "")
		f.claim(2, "c")
		f.equal("while the claim is open", f.waiting(alices), "[4/1 5/1]")
		f.send(alices, "6")
		f.change(alices, func(_ layout.Session, c *chat.Change) error { return c.Nack("c", false) })
		f.equal("after the nack", f.waiting(alices), []string{"2/2", large + "/2", "4/1", "5/1", "6/1"})
		f.change(alices, func(stored layout.Session, c *chat.Change) error {
			waiting, err := stored.Waiting(3)
			named, findErr := stored.WaitingMessage(waiting[2].ID)
			missing, _ := stored.WaitingMessage(waiting[2].ID + "0")
			f.equal("a message that does not exist", missing, nil)
			c.Withdraw(*named)
			return errors.Join(err, findErr)
		})
		f.claim(2, "d")
		f.change(alices, func(_ layout.Session, c *chat.Change) error { return c.Ack("d", false) })
		f.equal("after the ack", f.waiting(alices), "[5/1 6/1]")
		f.change(alices, func(stored layout.Session, _ *chat.Change) error {
			nacked, _ := stored.Acked("c")
			acked, err := stored.Acked("d")
			f.equal("the receipts", []bool{nacked, acked}, "[false true]")
			return err
		})
	})
}

func (f *fixture) putReplay(ref layout.Ref, key string) {
	f.change(ref, func(stored layout.Session, c *chat.Change) error {
		return stored.PutReplay(layout.Replay{Key: key, Request: "request", Result: exact, Until: c.Now.Add(chat.ReplayWindow)})
	})
}

func (f *fixture) hasReplay(ref layout.Ref, key string) (found bool) {
	f.change(ref, func(stored layout.Session, _ *chat.Change) error {
		replay, err := stored.Replay(key)
		found = replay != nil
		return err
	})
	return found
}

func (f *fixture) erase(ref layout.Ref) {
	f.change(ref, func(_ layout.Session, c *chat.Change) error {
		c.Erase()
		return nil
	})
}

func TestReplayLastsUntilItsTime(t *testing.T) {
	eachLayout(t, func(f *fixture) {
		f.putReplay(alices, "k")
		f.skew = chat.ReplayWindow - time.Minute
		f.equal("in time", f.hasReplay(alices, "k"), true)
		f.skew = chat.ReplayWindow + time.Minute
		f.equal("too late", f.hasReplay(alices, "k"), false)
	})
}

func TestEraseTakesOneOwnersStateAndKeepsItsRunIDs(t *testing.T) {
	eachLayout(t, func(f *fixture) {
		for _, ref := range []layout.Ref{alices, bobs} {
			f.start(ref, ref.Owner)
			f.send(ref, ref.Owner[:1])
			f.putReplay(ref, ref.Owner)
		}
		f.erase(alices)
		f.equal("what is left of Alice's", []any{f.state(alices).Active, f.state(alices).Latest.ID, f.waiting(alices), f.hasReplay(alices, alice)}, "[[]  [] false]")
		f.equal("what is left of Bob's", []any{len(f.state(bobs).Active), f.waiting(bobs), f.hasReplay(bobs, bob)}, "[1 [b/1] true]")
		f.changeRun(alices, alice, func(_ *chat.Change, r *run.Run) error {
			f.equal("the erased run", []any{r.Erased, r.Owner}, []any{true, alice})
			return nil
		})
	})
}

func TestListAndWalkFindEverySession(t *testing.T) {
	eachLayout(t, func(f *fixture) {
		const sessions = layout.PageSize + 5
		for i := range sessions {
			f.start(layout.Ref{Scope: scope, Session: fmt.Sprint("s", i), Owner: alice}, fmt.Sprint("r", i))
		}
		f.start(layout.Ref{Scope: layout.Scope{Home: site, Workspace: bob}, Session: "elsewhere", Owner: alice}, "r")
		listed, walked := map[layout.Ref]int{}, map[layout.Ref]bool{}
		for cursor, first := "", true; first || cursor != ""; first = false {
			refs, next, err := f.List(f.Context(), layout.Search{Scope: scope}, cursor)
			f.ok(err)
			for _, ref := range refs {
				listed[ref]++
			}
			cursor = next
		}
		f.ok(f.Walk(f.Context(), site, f.pass(), func(refs []layout.Ref) error {
			for _, ref := range refs {
				walked[ref] = true
			}
			return nil
		}))
		f.equal("sessions listed and walked", []int{len(listed), len(walked)}, []int{sessions, sessions + 1})
		if _, _, err := f.List(f.Context(), layout.Search{Scope: scope}, "junk"); !errors.Is(err, layout.ErrBadCursor) {
			f.Errorf("a bad cursor gave %v", err)
		}
	})
}

// pass is a sweep with a retention of an hour.
func (f *fixture) pass() *record.Pass {
	return &record.Pass{Store: f.store, Table: scope.Table(), Cutoff: time.Now().Add(f.skew - time.Hour)}
}

// rowsWith returns the names of the rows that hold the text.
func (f *fixture) rowsWith(text string) (names []string) {
	f.ok(f.db.Select(&names, "SELECT option_name FROM wp_options WHERE option_value LIKE ?", "%"+text+"%"))
	return names
}

func TestCollectDeletesWhatIsGoneAndNothingElse(t *testing.T) {
	eachLayout(t, func(f *fixture) {
		long := func(text string) string { return strings.Repeat(text, 1000) }
		f.start(alices, "old")
		f.emit("old", "outdated", long("outdated"))
		f.finish(alices, "old")
		f.start(bobs, "erased")
		f.send(bobs, "private", long("private"))
		f.putReplay(bobs, "private")
		f.erase(bobs)
		f.skew = 2 * time.Hour
		f.start(alices, "live")
		f.emit("live", slices.Repeat([]string{"kept"}, 70)...)
		f.send(alices, long("held"), long("waiting"))
		f.claim(1, "c")

		pass := f.pass()
		f.ok(catalog.Collect(f.Context(), layout.Pass{Pass: pass, Layout: f.Layout, Site: site}))
		f.equal("rows that should be gone", slices.Concat(f.rowsWith("outdated"), f.rowsWith("private")), "[]")
		f.equal("rows that were skipped", pass.Skipped(), "[]")
		f.change(alices, func(stored layout.Session, c *chat.Change) error {
			r, _ := stored.Run("live")
			events, err := stored.Events(r, 0, r.Events)
			f.equal("the live run's events", len(events), 71)
			return errors.Join(err, c.Nack("c", false))
		})
		f.equal("the messages", f.waiting(alices), []string{long("held") + "/2", long("waiting") + "/1"})
	})
}

func TestFieldsOfALaterReleaseSurviveARewrite(t *testing.T) {
	eachLayout(t, func(f *fixture) {
		f.start(alices, "r")
		f.send(alices, "held", "waiting")
		f.claim(1, "c")
		// Each of these begins an object, in one row or another.
		for _, object := range []string{`"data":{`, `"threads":[{`, `"claim":{`, `"active":[{`, `"queue":{`, `"run":{`, `"messages":[{`} {
			f.db.MustExec("UPDATE wp_options SET option_value=REPLACE(option_value,?,?) WHERE option_name NOT LIKE 'runctl_claim%' OR ?", object, object+`"later":1,`, object == `"messages":[{`)
		}
		count := func() (n int) {
			var values []string
			f.ok(f.db.Select(&values, "SELECT option_value FROM wp_options"))
			return strings.Count(strings.Join(values, ""), `"later":1`)
		}
		before := count()
		f.emit("r", "rewrites the head and the run")
		if after := count(); after != before || before < 4 {
			f.Errorf("%d unknown fields became %d", before, after)
		}
	})
}

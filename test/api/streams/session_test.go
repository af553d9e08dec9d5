package streams_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

const sessionPath = "/v1/sessions/s/events"

// A frame is an event or the session.
type frame struct {
	ID, Type, Message string
	RunID             string   `json:"run_id"`
	QueuedIDs         []string `json:"queued_ids"`
	Active            []string `json:"active_run_ids"`
	Failed            int
	Metadata          Obj
}

func (f frame) String() string { return f.RunID + ":" + f.ID }

type sessionStream struct {
	*Stream
	t *testing.T
}

func follow(t *testing.T, c *Client, lastID string) sessionStream {
	t.Helper()
	return sessionStream{OpenStream(t, c, sessionPath, lastID), t}
}

func (s sessionStream) next() (f frame) {
	s.t.Helper()
	data, err := s.Data()
	if err != nil || json.Unmarshal([]byte(data), &f) != nil {
		s.t.Fatalf("got %q and %v, want a frame", data, err)
	}
	return f
}

// events returns the next n events.
func (s sessionStream) events(n int) (events []frame) {
	s.t.Helper()
	for len(events) < n {
		if f := s.next(); f.RunID != "" {
			events = append(events, f)
		}
	}
	return events
}

// expect reads events, each given as run:position.
func (s sessionStream) expect(want string) {
	s.t.Helper()
	if got := fmt.Sprint(s.events(len(strings.Fields(want)))); got != "["+want+"]" {
		s.t.Fatalf("got %s, want %s", got, want)
	}
}

// until reads session frames up to one that done accepts.
func (s sessionStream) until(done func(frame) bool) {
	s.t.Helper()
	for f := s.next(); f.RunID != "" || !done(f); f = s.next() {
	}
}

func TestSessionStreamHasEveryJobAndTheQueue(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		s := follow(t, c.Browser(c.Token("s")), "")
		if first := s.next(); first.Type != "session" || first.QueuedIDs == nil || len(first.QueuedIDs) > 0 {
			t.Fatalf("the stream begins with %+v", first)
		}
		ids := []string{Submit(c.A, "s", "one"), Submit(c.A, "s", "two"), Submit(c.A, "s", "three")}
		s.until(func(f frame) bool { return slices.Equal(f.QueuedIDs, ids) })
		c.A.Delete("/v1/sessions/s/messages/" + ids[1]).Want(204)
		s.until(func(f frame) bool { return slices.Equal(f.QueuedIDs, []string{ids[0], ids[2]}) })

		for _, text := range []string{"one", "three"} {
			job := c.Take(text, 1)
			job.Call("events", Obj{"type": "session", "metadata": Obj{"password": "x"}}).Want(201)
			job.GiveUp()
			events := s.events(3)
			if e := events[0]; e.Type != "run_started" || e.Message != text || e.RunID != job.Text("run_id") {
				t.Errorf("the job begins with %+v", e)
			}
			if e := events[1]; e.Metadata["password"] != "[redacted]" || events[2].Type != "run_finished" {
				t.Errorf("the job goes on with %+v", events[1:])
			}
		}
		s.until(func(f frame) bool { return f.Failed == 2 && len(f.Active)+len(f.QueuedIDs) == 0 })
	})
}

func TestSessionStreamBeginsWithTheLatestAndTheActiveRuns(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "slow")
		for i := range 20 {
			c.Start("s", "r"+strconv.Itoa(i))
			c.Finish("r" + strconv.Itoa(i))
		}
		s := follow(t, c.B, "")
		s.expect("slow:0 r19:0 r19:1")
		c.Emit("slow", "more")
		s.expect("slow:1")
	})
}

func TestSessionStreamFollowsTheNewestEightRuns(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		early := follow(t, c.B, "")
		for i := range 9 {
			c.Start("s", strconv.Itoa(i))
		}
		late := follow(t, c.B, "")
		early.expect("0:0 1:0 2:0 3:0 4:0 5:0 6:0 7:0 8:0")
		late.expect("1:0 2:0 3:0 4:0 5:0 6:0 7:0 8:0")
		c.Emit("0", "unseen")
		c.Emit("1", "seen")
		early.expect("1:1")
		late.expect("1:1")
	})
}

// A reader reconnects at random places, to either replica, while runs overlap, come and go.
func TestSessionStreamResumesWithNoGapOrRepeat(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		random := rand.New(rand.NewPCG(1, 2))
		s := follow(t, c.B, "")
		s.next()
		var active []string
		written, read, unread := map[string]int{}, map[string]int{}, 0
		catchUp := func(n int) {
			for _, e := range s.events(n) {
				if e.ID != strconv.Itoa(read[e.RunID]) {
					t.Fatalf("got %s after %d events of that run", e, read[e.RunID])
				}
				read[e.RunID]++
			}
			unread -= n
		}
		for step := range 250 {
			id := "r" + strconv.Itoa(step)
			if len(active) > 0 && (len(active) == 3 || random.IntN(4) > 0) {
				id = active[random.IntN(len(active))]
			}
			switch {
			case written[id] == 0:
				c.Start("s", id)
				active = append(active, id)
			case random.IntN(4) == 0:
				c.Finish(id)
				active = slices.DeleteFunc(active, func(other string) bool { return other == id })
			default:
				c.Emit(id, strings.Repeat("x", random.IntN(3)*random.IntN(3)*5000))
			}
			written[id]++
			unread++
			if random.IntN(40) == 0 || step%100 < 10 {
				catchUp(random.IntN(unread + 1))
				s.Body.Close()
				s = follow(t, []*Client{c.A, c.B}[random.IntN(2)], s.LastID)
			}
		}
		catchUp(unread)
		if len(read) < 20 || fmt.Sprint(read) != fmt.Sprint(written) {
			t.Errorf("read %v, and wrote %v", read, written)
		}
	})
}

func TestSessionStreamLeavesOutSweptRuns(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		s := follow(t, c.B, "")
		s.next()
		for i := range 10 {
			c.Start("s", strconv.Itoa(i))
			c.Finish(strconv.Itoa(i))
		}
		c.Sweep(t)
		if len(RowNames(t, c.Env, "history")) != 1 {
			t.Fatal("the ids of runs that exist were swept")
		}
		c.Env.Advance(c.Env.Config.Retention + time.Hour)
		c.Start("s", "keeps-the-session")
		c.Sweep(t)
		c.Start("s", "9")
		WantNoRows(t, c.Env, "history")
		again := sessionStream{OpenStream(t, c.B, sessionPath+"?cursor="+s.LastID, ""), t}
		c.Emit("9", "only once")
		again.expect("keeps-the-session:0 9:0 9:1")
	})
}

func TestSessionStreamEndsWithAnEraseOrADrain(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "old")
		s := follow(t, c.B, "")
		s.expect("old:0")
		c.A.Delete("/v1/sessions/s").Want(204)
		s.ExpectEnd()
		c.B.With("Last-Event-ID", s.LastID).Get(sessionPath).Refused(403, "owner_forbidden")

		c.Open("s")
		c.Start("s", "a")
		c.Finish("a")
		c.Start("s", "b")
		s = follow(t, c.B, s.LastID)
		s.expect("a:0 a:1 b:0")
		c.ReplicaB.Stop()
		s.ExpectEnd()
	})
}

func TestSessionStreamEndsWithItsToken(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	token := c.A.Post("/v1/tokens", Obj{"session_id": "s", "ttl_seconds": 3}).Want(201).Text("token")
	s := sessionStream{OpenStream(t, c.B.With("Authorization", ""), sessionPath+"?access_token="+token, ""), t}
	s.next()
	s.ExpectEnd()
}

func TestSessionStreamShowsADeadlineThatPasses(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	s := follow(t, c.B, "")
	c.A.Post("/v1/runs", Obj{"session_id": "s", "ttl_seconds": 1}).Want(201)
	if end := s.events(2)[1]; end.Metadata["status"] != "stalled" {
		t.Errorf("the run ends with %+v", end)
	}
}

func TestStreamsAreRefused(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	c.Open("other")
	stranger, browser := c.ReplicaA.As(Bob), c.Browser(c.Token("other"))
	for _, path := range []string{sessionPath, "/v1/chat/s/stream"} {
		stranger.Get(path).Refused(403, "owner_forbidden")
		browser.Get(path).Refused(403, "scope_forbidden")
		c.A.With("Authorization", "").Get(path+"?access_token="+Key).Refused(401, "unauthenticated")
	}
	stranger.Post("/v1/chat", say("m", "hello")).Refused(403, "owner_forbidden")
	browser.Post("/v1/chat", say("m", "hello")).Refused(403, "scope_forbidden")
	for _, cursor := range []string{"7", "s.0", "s.2.2-0", "s.9.3-0.2-0"} {
		c.A.Get(sessionPath+"?cursor="+cursor).Refused(400, "invalid_request")
	}

	env := MySQL(t)
	env.Config.Layout = layout.AgentsAPIName
	old := NewChat(t, env).A
	for _, reply := range []*Reply{old.Get(sessionPath), old.Get("/v1/chat/s/stream"), old.Post("/v1/chat", say("m", "hello"))} {
		if !strings.Contains(reply.Refused(409, "layout_unsupported").Text("detail"), "import") {
			t.Errorf("%s does not name import", reply.Body)
		}
	}
}

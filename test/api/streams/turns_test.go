package streams_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

const turnsPath = "/v1/sessions/s/turns"

// converse has each message sent and answered.
func converse(c *Chat, messages ...string) {
	for _, message := range messages {
		Submit(c.A, "s", message)
		answer(c, message)
	}
}

// wantTurns fails the test unless a page has those messages, and returns its cursor.
func wantTurns(c *Chat, query string, messages ...string) (before string) {
	return c.B.Get(turnsPath+query).Want(200).Has("turns.*.message", append([]string{}, messages...)).Text("before")
}

func emit(job Job, eventType string, metadata Obj) {
	job.Call("events", Obj{"type": eventType, "metadata": metadata}).Want(201)
}

// failAndTake fails a job's attempt, and waits for the next.
func failAndTake(c *Chat, job Job) Job {
	job.Call("finish", Obj{"status": "failed", "error": "a secret", "retry_after_seconds": 0}).Want(200)
	next := Take(c.ReplicaB.Client, Obj{"wait_seconds": 20})
	next.Want(201).Has("message_id", job.Text("message_id"))
	return next
}

func TestATurnIsAMessageWithItsLastAttempt(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		c.B.Get(turnsPath).Want(200).Has("turns", []Obj{}).Has("before", "")
		id := Submit(c.A, "s", "hello")
		job := c.Take("hello", 1)
		job.Say("delta", "a false start")
		c.Start("s", "by hand")
		c.Finish("by hand")

		job = failAndTake(c, job)
		job.Say("reasoning", "hm")
		job.Say("delta", "Hi ")
		emit(job, "tool_call", Obj{"id": 0, "name": "get_user", "label": "Looking", "input": Obj{"raw": "shown"}})
		emit(job, "tool_result", Obj{"id": "0", "result": Obj{"user_pass": "hash"}})
		emit(job, "tool_call", Obj{"id": 0, "name": "delete_user"})
		emit(job, "tool_call", Obj{"id": 0, "name": "delete_user"})
		emit(job, "tool_call", Obj{"name": "no id"})
		emit(job, "tool_result", Obj{"id": "no call", "result": 1})
		job.Say("delta", "there")
		Submit(c.A, "s", "waits")

		c.B.Get(turnsPath).Want(200).Has("turns.*.message_id", []string{id}).Has("before", "").
			Has("turns.0.run_id", job.Text("run_id")).Has("turns.0.status", "running").Has("turns.0.attempt", 2).
			Has("turns.0.message", "hello").Has("turns.0.reply", "Hi there").Has("turns.0.truncated", false).
			Has("turns.0.usage", Obj{"input_tokens": 0, "output_tokens": 0}).
			Has("turns.0.tools", []Obj{
				{"id": "0", "name": "get_user", "label": "Looking", "input": Obj{"raw": "shown"}, "result": Obj{"user_pass": "hash"}},
				{"id": "0", "name": "delete_user", "input": Obj{}, "result": nil},
			})
		c.Browser(c.Token("s")).Get(turnsPath).Want(200).
			Has("turns.0.tools.0.input.raw", "shown").Has("turns.0.tools.0.result.user_pass", "[redacted]")
	})
}

func TestTurnsArePagedWithNoGapOrRepeat(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		var all []string
		for i := range 23 {
			message := fmt.Sprint(i)
			all = append(all, message)
			Submit(c.A, "s", message)
			job := c.Take(message, 1)
			for range i % 3 {
				job = failAndTake(c, job)
			}
			job.End("completed")
		}
		older := wantTurns(c, "", all[3:]...)
		for _, limit := range []int{1, 4, 23, 100} {
			before := ""
			for end := len(all); end > 0; end -= limit {
				before = wantTurns(c, fmt.Sprintf("?limit=%d&before=%s", limit, before), all[max(end-limit, 0):end]...)
			}
			if before != "" {
				t.Errorf("with a limit of %d, the first page has the cursor %s", limit, before)
			}
		}
		converse(c, "later")
		wantTurns(c, "?before="+older, all[:3]...)

		c.A.Delete("/v1/sessions/s").Want(204)
		c.Open("s")
		converse(c, "afresh")
		wantTurns(c, "?before="+older)
		wantTurns(c, "", "afresh")
	})
}

func TestTheTurnsBeforeAJobStayTheSame(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		converse(c, "a", "b")
		Submit(c.A, "s", "c")
		job := c.Take("c", 1)
		wantTurns(c, "?before="+job.Text("run_id"), "a", "b")
		job = failAndTake(c, job)
		query := "?before=" + job.Text("run_id")
		wantTurns(c, query, "a", "b")
		job.End("completed")
		converse(c, "d")
		wantTurns(c, "?before="+wantTurns(c, query+"&limit=1", "b"), "a")

		c.Open("other")
		c.A.Get("/v1/sessions/other/turns"+query).Refused(404, "not_found")
	})
}

func TestARetriedMessageIsOneTurn(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		id := Submit(c.A, "s", "fails")
		c.Take("fails", 1).GiveUp()
		converse(c, "a")
		Submit(c.A, "s", "b")
		job := c.Take("b", 1)
		c.A.Post("/v1/sessions/s/messages/"+id+"/retry", nil).Want(202)
		wantTurns(c, "?before="+job.Text("run_id"), "fails", "a")
		job.End("completed")

		job = c.Take("fails", 1)
		wantTurns(c, "?before="+wantTurns(c, "?limit=1&before="+job.Text("run_id"), "b"), "a")
		wantTurns(c, "?before="+wantTurns(c, "?limit=2", "b", "fails"), "a")
	})
}

func TestTurnsReachBackAsFarAsRetention(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		converse(c, strings.Fields("a b c d e f g h i j")...)
		c.Env.Advance(c.Env.Config.Retention - time.Hour)
		converse(c, "kept")
		c.Env.Advance(2 * time.Hour)
		c.Sweep(t)
		if before := wantTurns(c, "?limit=1", "kept"); before != "" {
			t.Errorf("the cursor %s leads to swept turns", before)
		}
	})
}

func TestTurnsAreFoundBehindManyOtherRuns(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	converse(c, "early")
	Together(8, func(worker int) {
		for i := range 65 {
			c.Start("s", fmt.Sprint(worker, "-", i))
			c.Finish(fmt.Sprint(worker, "-", i))
		}
	})
	wantTurns(c, "?before="+wantTurns(c, ""), "early")
}

func TestLargeTurnsEndAPageEarlyOrAreTruncated(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	piece := strings.Repeat("€", 20_000)
	reply := func(message, eventType string, pieces int) {
		Submit(c.A, "s", message)
		job := c.Take(message, 1)
		for i := range pieces {
			if eventType == "tool_call" {
				emit(job, eventType, Obj{"id": i, "name": "n", "input": piece})
			} else {
				job.Say(eventType, piece)
			}
		}
		job.Say("delta", "end")
		job.End("completed")
	}
	reply(piece+piece, "delta", 0)
	reply("huge", "delta", 20)
	reply("tools", "tool_call", 20)
	reply("thinks", "reasoning", 100)
	reply("first half", "delta", 10)
	reply("second half", "delta", 10)

	before := ""
	next := func() *Reply {
		page := c.Browser(c.Token("s")).Get(turnsPath + "?before=" + before).Want(200)
		before = page.Text("before")
		return page
	}
	next().Has("turns.*.message", []string{"second half"}).Has("turns.0.truncated", false)
	next().Has("turns.*.message", []string{"thinks", "first half"}).Has("turns.*.truncated", []bool{true, false})
	next().Has("turns.*.message", []string{"tools"}).Has("turns.0.truncated", true).Has("turns.0.reply", "end").Has("turns.0.tools.16.id", "16")
	huge := next().Has("turns.*.message", []string{"huge"}).Has("turns.0.truncated", true).Text("turns.0.reply")
	if len(huge) < 1_000_000 || len(huge) > 1<<20 || strings.Trim(huge, "€") != "" {
		t.Errorf("the reply has %d bytes, and ends in %q", len(huge), huge[max(len(huge)-6, 0):])
	}
	next().Has("turns.*.truncated", []bool{true}).Has("turns.0.reply", "end").Has("before", "")
}

func TestAPageOfTurnsTakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy := ProxyDatabase(t, env)
	c := NewChat(t, env)
	converse(c, "short")
	smallest := proxy.CountTrips(func() { wantTurns(c, "", "short") })

	var messages []string
	for i := range 20 {
		message := fmt.Sprint(i)
		messages = append(messages, message)
		Submit(c.A, "s", message)
		job := failAndTake(c, c.Take(message, 1))
		job.Say("delta", strings.Repeat("x", 10<<10))
		if i%5 == 0 {
			Together(70, func(int) { job.Say("delta", "word ") })
		}
		job.End("completed")
	}
	if trips := proxy.CountTrips(func() { wantTurns(c, "", messages...) }); trips > smallest+3 {
		t.Errorf("20 turns took %d round trips, and one took %d", trips, smallest)
	}
}

func TestTurnsAskTheSource(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		c, giveTo := CallbackChat(t, env)
		converse(c, "private")
		browser := c.Browser(c.Token("s"))
		c.ReplicaB.As(Bob).Get(turnsPath).Refused(403, "owner_forbidden")
		giveTo(Bob)
		browser.Get(turnsPath).Refused(403, "owner_forbidden")
		c.ReplicaB.As(Bob).Get(turnsPath).Want(200).Has("turns", []Obj{})
	})
}

func TestTurnsNameWhatIsWrongWithAQuery(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	for query, cause := range map[string]string{"limit=0": "limit", "limit=101": "limit", "before=7": "before", "before=s5f0c1b2a.2": "before"} {
		if detail := c.A.Get(turnsPath+"?"+query).Refused(400, "invalid_request").Text("detail"); !strings.Contains(detail, cause) {
			t.Errorf("%s is refused with %q, which lacks %q", query, detail, cause)
		}
	}
}

package infer_test

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/api/apitest"
	"github.com/runctl/runctl/test/proc"
)

func TestAKilledReplicasJobStallsAndIsTriedAgainWithItsSteps(t *testing.T) {
	t.Parallel()
	f := newFixture(t, servertest.MySQL(t))
	f.Env.Advance(-f.ahead) // the process has the real clock
	doomed := proc.Start(t, "--db="+f.Env.Config.Database.DB, "--model-origin="+f.provider.Origin)
	apitest.Submit(f.A, "s", "hello")
	job, gate := apitest.Take(servertest.NewClient(t, doomed.URL, doomed.Key), obj{}), f.hold()
	job.Step("refund", "done").Want(200)
	f.infer(job, "answer").Want(202)
	f.awaitText(job, "Hel")

	doomed.Kill()
	gate.Abandoned(t)
	f.Env.Advance(15 * time.Second)
	f.A.Get(job.Path).Has("status", "stalled")
	if counted := f.A.Get("/v1/usage?days=2").Texts("days.*.input_tokens"); !slices.Contains(counted, strconv.Itoa(estimate)) {
		t.Errorf("the estimate has not stayed: %v", counted)
	}

	again := f.next()
	again.Has("attempt", 2).Has("steps.*.name", "[refund]")
	f.provider.Script(modeltest.Say("Hello"))
	f.infer(again, "answer").Want(202)
	f.next().Has("steps.*.status", "[done done]")
}

func TestACallWhoseJobHasStalledStoresNothingButItsUsage(t *testing.T) {
	f := onSQLite(t)
	job, gate := f.job(), f.hold()
	f.infer(job, "answer").Want(202)
	f.awaitText(job, "Hel")
	f.Env.Advance(time.Hour) // as if the replica had been frozen
	f.A.Get(job.Path).Has("status", "stalled")
	gate.Abandoned(t)
	awaitResult(f.B, "lost", 1)
	f.next().Has("attempt", 2).Has("steps", "[]")
	wantUsage(f.A, estimate, 1, 1)
}

func TestASilentCallRenewsItsDeadline(t *testing.T) {
	f := onSQLite(t)
	job := f.job()
	f.hold()
	f.infer(job, "answer").Want(202)
	f.awaitText(job, "Hel")
	before := f.A.Get(job.Path).Text("deadline_at")
	f.Env.Advance(5 * time.Second)
	testwait.Until(t, "the deadline moves", func() bool { return f.A.Get(job.Path).Text("deadline_at") > before })
}

// startLongCall hands over a call that streams "word" for longer than a test lasts.
func (f *fixture) startLongCall() {
	reply := modeltest.Say(strings.Repeat("word ", 5000))
	reply.Pace = 20 * time.Millisecond
	f.provider.Script(reply)
	f.infer(f.job(), "answer").Want(202)
}

func TestAStreamingCallMovesItsEntryOnBeforeThatFallsDue(t *testing.T) {
	f := onSQLite(t)
	f.startLongCall()
	before := apitest.RowNames(t, f.Env, "due")
	f.Env.Advance(8 * time.Second)
	testwait.Until(t, "the entry moves", func() bool { return !slices.Equal(apitest.RowNames(t, f.Env, "due"), before) })
}

func proxied(t *testing.T) (*fixture, *storetest.Proxy) {
	t.Parallel()
	env := servertest.MySQL(t)
	proxy := apitest.ProxyDatabase(t, env)
	return newFixture(t, env), proxy
}

func TestAnAppendThatIsTriedAgainStillMovesTheEntryOn(t *testing.T) {
	f, proxy := proxied(t)
	f.startLongCall()

	var refused atomic.Bool
	retried := make(chan string, 1)
	proxy.Intercept(func(statement string) storetest.Fate {
		switch {
		case !storetest.Commits(statement) || !strings.Contains(statement, "word"):
		case refused.Load():
			proxy.Intercept(nil)
			retried <- statement
		case strings.Contains(statement, "runctl_due_"):
			refused.Store(true)
			return storetest.Refuse(1213) // a deadlock
		}
		return storetest.Deliver
	})
	f.Env.Advance(8 * time.Second)
	if statement, _ := testwait.Receive(retried); !strings.Contains(statement, "runctl_due_") {
		t.Errorf("the second try leaves the entry as it was: %s", statement)
	}
}

func TestACallOutlastsAnOutageOfTheDatabase(t *testing.T) {
	f, proxy := proxied(t)
	job, gate := f.job(), f.hold()
	f.infer(job, "answer").Want(202)
	f.awaitText(job, "Hel")

	proxy.Cut()
	gate.Open()
	testwait.Until(t, "the provider has finished", func() bool { return f.provider.UnderWay() == 0 })
	for _, c := range []*servertest.Client{f.A, f.B} {
		c.Get(job.Path).Refused(503, "storage_unavailable")
	}
	f.Env.Advance(50 * time.Second)
	proxy.Restore()

	f.next().Has("run_id", job.Text("run_id")).Has("attempt", 1).Has("steps.0.text", "Hello")
	f.awaitText(job, "Hello")
	wantUsage(f.A, 10, 2, 1)
}

func TestAWorkerThatDiesAsItsCallEndsLosesItsJobSoonAndKeepsTheReply(t *testing.T) {
	f, proxy := proxied(t)
	job, gate := f.job(), f.hold()
	attached := job.Attach(t, f.ReplicaA)
	waiting := f.openWait(job)
	f.awaitText(job, "Hel")

	var refusals atomic.Int64
	proxy.Intercept(func(statement string) storetest.Fate {
		if !strings.Contains(statement, "chat.completion") {
			return storetest.Deliver
		}
		refusals.Add(1)
		return storetest.Refuse(1205) // a lock wait that timed out
	})
	gate.Open()
	testwait.Until(t, "the call's end has been refused", func() bool { return refusals.Load() > 0 })
	waiting.Body.Close()
	attached.Body.Close()
	f.A.AwaitMetric("runctl_workers_lost_total", 1)
	before := refusals.Load()
	testwait.Until(t, "it has been refused since the worker died", func() bool { return refusals.Load() > before })
	proxy.Intercept(nil)

	awaitResult(f.B, "completed", 1)
	f.Env.Advance(6 * time.Second)
	f.A.Get(job.Path).Has("status", "stalled")
	f.next().Has("attempt", 2).Has("steps.*.text", "[Hello]")
	wantUsage(f.A, 10, 2, 1)
}

func TestEachCommitMayLoseItsReply(t *testing.T) {
	f, proxy := proxied(t)
	job, gate := f.job(), f.hold()
	// Of the commits that have one of these texts, the first is made and not answered.
	lost := map[string]*atomic.Bool{`"handovers"`: {}, `"Hel"`: {}, "chat.completion": {}}
	proxy.Intercept(func(statement string) storetest.Fate {
		for text, done := range lost {
			if storetest.Commits(statement) && strings.Contains(statement, text) && !done.Swap(true) {
				return storetest.LoseReply
			}
		}
		return storetest.Deliver
	})
	f.infer(job, "answer").Want(202)
	f.awaitText(job, "Hel")
	gate.Open()
	awaitResult(f.B, "completed", 1)

	f.next().Has("steps.*.text", "[Hello]").Has("usage.input_tokens", 10).Has("usage.output_tokens", 2)
	f.awaitText(job, "Hello")
	wantUsage(f.A, 10, 2, 1)
	for text, done := range lost {
		if !done.Load() {
			t.Errorf("no commit had %s", text)
		}
	}
}

// storage_unavailable would promise that the worker still has its job.
func TestAHandoverThatStaysInDoubtSaysSo(t *testing.T) {
	f, proxy := proxied(t)
	job := f.job()
	var lost atomic.Bool
	var retries atomic.Int64
	proxy.Intercept(func(statement string) storetest.Fate {
		switch {
		case lost.Load() && strings.HasPrefix(statement, "BEGIN"):
			retries.Add(1)
			return storetest.LoseStatement
		case storetest.Commits(statement) && strings.Contains(statement, `"handovers"`):
			lost.Store(true)
			return storetest.LoseReply
		}
		return storetest.Deliver
	})
	reply := servertest.InBackground(func() *servertest.Reply { return f.infer(job, "answer") })
	testwait.Until(t, "the handover is tried again", func() bool { return retries.Load() > 0 })
	f.ReplicaB.Stop() // which ends the tries
	(<-reply).Refused(503, "outcome_unknown")
	if calls := len(f.provider.Requests()); calls != 0 {
		t.Errorf("the model got %d calls", calls)
	}
}

func TestAReplyThatTheJournalHasNoRoomForIsAFailure(t *testing.T) {
	f := onSQLite(t)
	job := f.job()
	for _, name := range strings.Fields("a b c d e f g h") {
		job.Step(name, "done", obj{"result": strings.Repeat("x", 510<<10)}).Want(200)
	}
	f.provider.Script(modeltest.Say(strings.Repeat("x", 100<<10)))
	f.infer(job, "answer").Want(202)
	next := f.next()
	next.Has("steps.8.status", "failed").Has("steps.8.retryable", false).Has("steps.8.usage.input_tokens", 10)
	if text := next.Text("steps.8.error"); !strings.Contains(text, "4 MiB") {
		t.Errorf("the error is %q", text)
	}
	awaitResult(f.B, "too_large", 1)

	next.Step("i", "done", obj{"result": strings.Repeat("x", 14<<10)}).Want(200)
	f.infer(next, "more").Refused(413, "too_large")
}

package infer_test

import (
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/api/apitest"
)

// In these tests replica B makes the call, and replica A is told to stop it.

func TestACancelEndsAHandedOverJobAtOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		job, gate := f.job(), f.hold()
		f.infer(job, "answer").Want(202)
		f.awaitText(job, "Hel")
		f.A.Post(job.Path+"/cancel", nil).Want(200).Has("status", "cancelled")
		gate.Abandoned(t)
		awaitResult(f.B, "cancelled", 1)
		f.A.Get(job.Path).Has("status", "cancelled").Has("usage.input_tokens", estimate).Has("usage.output_tokens", 1)
		f.A.Get(job.Path+"/events").Has("events.*.type", "[run_started delta cancel_requested run_finished]")
		wantUsage(f.A, estimate, 1, 1)
		f.NoJob()
		apitest.WantNoRows(t, f.Env, "step", "due")
	})
}

func TestACancelEndsAJobThatWaitsToGoOn(t *testing.T) {
	f := onSQLite(t)
	f.provider.Script(modeltest.Say("Hi"))
	job := f.job()
	f.infer(job, "answer").Want(202)
	awaitResult(f.B, "completed", 1)
	f.A.Post(job.Path+"/cancel", nil).Want(200).Has("status", "cancelled")
	f.NoJob()
	apitest.WantNoRows(t, f.Env, "step", "due")
}

func TestACancelIsToldToAWorkerThatWaits(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		job, gate := f.job(), f.hold()
		reply := servertest.InBackground(func() *servertest.Reply { return f.infer(job, "answer", wait) })
		f.awaitText(job, "Hel")
		f.A.Post(job.Path+"/cancel", nil).Want(200).Has("status", "cancelling")
		gate.Abandoned(t)
		(<-reply).Want(200).Has("status", "failed").Has("run_status", "cancelling").Has("text", "Hel")
		job.End("cancelled")
		wantUsage(f.A, estimate, 1, 1)
	})
}

func TestAnEraseEndsACallAndResetsNoUsage(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		job, gate := f.job(), f.hold()
		reply := servertest.InBackground(func() *servertest.Reply { return f.infer(job, "answer", wait) })
		f.awaitText(job, "Hel")
		f.A.Delete("/v1/sessions/s").Want(204)
		gate.Abandoned(t)
		(<-reply).Want(200).Has("status", "failed").Has("run_status", "cancelled")

		f.Open("s")
		job, gate = f.job(), f.hold()
		f.infer(job, "answer").Want(202)
		f.awaitText(job, "Hel")
		f.A.Delete("/v1/sessions/s").Want(204)
		gate.Abandoned(t)
		awaitResult(f.B, "cancelled", 2)
		wantUsage(f.A, 2*estimate, 2, 2)
		f.NoJob()
		if strings.Contains(allRows(t, f.Env), "Hel") {
			t.Error("the reply's text is still stored")
		}
	})
}

func TestHangingUpEndsTheCall(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		job, gate := f.job(), f.hold()
		waiting := f.openWait(job)
		f.awaitText(job, "Hel")
		waiting.Body.Close()
		gate.Abandoned(t)
		awaitResult(f.B, "cancelled", 1)
		job.Call("heartbeat", nil).Want(200)
		wantUsage(f.A, estimate, 1, 1)
	})
}

// openWait begins a call that waits, and returns once its reply has begun.
func (f *fixture) openWait(job apitest.Job) *apitest.Stream {
	return apitest.PostStream(f.t, f.B, job.Path+"/infer", request(f.provider, "answer", wait, obj{"claim_token": job.Text("claim_token")}))
}

func TestACallDoesNotKeepADeadWorkersJobAlive(t *testing.T) {
	f := onSQLite(t)
	job := f.job()
	f.hold()
	attached := job.Attach(t, f.ReplicaA)
	waiting := f.openWait(job)
	f.awaitText(job, "Hel")
	attached.Body.Close()
	f.A.AwaitMetric("runctl_workers_lost_total", 1)
	waiting.Body.Close()
	awaitResult(f.B, "cancelled", 1)
	f.Env.Advance(6 * time.Second)
	f.A.Get(job.Path).Has("status", "stalled")
}

func TestADrainInterruptsWhatIsLeftAndCountsNoAttempt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		handed, gate := f.job(), f.hold()
		f.infer(handed, "answer").Want(202)
		f.awaitText(handed, "Hel")
		f.Open("other")
		apitest.Submit(f.A, "other", "hello")
		waits := f.Take("hello", 1)
		f.hold()
		reply := servertest.InBackground(func() *servertest.Reply { return f.infer(waits, "answer", wait) })
		f.awaitText(waits, "Hel")

		f.ReplicaB.Stop()
		gate.Abandoned(t)
		(<-reply).Want(200).Has("status", "failed").Has("run_status", "interrupted")
		for _, job := range []apitest.Job{handed, waits} {
			f.A.Get(job.Path).Has("status", "interrupted")
			f.next().Has("attempt", 1).Has("steps", "[]")
		}
		wantUsage(f.A, 2*estimate, 2, 2)
	})
}

func TestADrainWaitsForCallsAndStillHearsACancel(t *testing.T) {
	t.Parallel()
	env := servertest.MySQL(t)
	env.Config.ModelDrainTime = 2 * testwait.Timeout
	f := newFixture(t, env)
	finishes, gate := f.job(), f.hold()
	f.infer(finishes, "answer").Want(202)
	f.awaitText(finishes, "Hel")
	f.Open("other")
	apitest.Submit(f.A, "other", "hello")
	cancelled, hung := f.Take("hello", 1), f.hold()
	f.infer(cancelled, "answer").Want(202)
	f.awaitText(cancelled, "Hel")

	reader := apitest.OpenStream(t, f.B, finishes.Path+"/events", "1")
	stopped := servertest.InBackground(func() *servertest.Reply {
		f.ReplicaB.Stop()
		return nil
	})
	reader.ExpectEnd() // so the drain has begun
	f.A.Post(cancelled.Path+"/cancel", nil).Want(200)
	hung.Abandoned(t)
	gate.Open()
	<-stopped
	f.next().Has("run_id", finishes.Text("run_id")).Has("steps.0.text", "Hello")
}

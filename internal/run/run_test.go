package run_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/run"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

const week = 7 * 24 * time.Hour

func Example() {
	r, events := run.New(noon, run.Start{ID: "r", SessionID: "s", Token: "secret", TTLSeconds: 60}, "log")
	events = append(events, cancel(r)...)

	// The worker never answers.
	if later := noon.Add(time.Minute); r.Brief().Overdue(later) {
		events = append(events, r.Expire(later)...)
	}
	for _, e := range events {
		fmt.Println(e.Position, e.Type, e.Metadata)
	}
	fmt.Println(r.CheckWorker("secret"))
	// Output:
	// 0 run_started {"status":"running"}
	// 1 cancel_requested {"status":"cancelling"}
	// 2 run_finished {"status":"cancelled"}
	// the run has ended as cancelled
}

func runIn(status run.Status) *run.Run {
	r, _ := run.New(noon, run.Start{ID: "r", SessionID: "s", Token: "t"}, "log")
	r.Status = status
	return r
}

func TestTransitionsFromEachActiveStatus(t *testing.T) {
	beat := func(status run.Status) func(*run.Run) {
		return func(r *run.Run) { _, _ = r.Heartbeat(noon, run.Beat{Status: status}, week) }
	}
	from := [...]run.Status{run.Queued, run.Running, run.Cancelling, run.ToolPending, run.ApprovalRequired}
	for name, tc := range map[string]struct {
		change func(*run.Run)
		to     [len(from)]run.Status
	}{
		"heartbeat": {beat(""), from},
		"resume":    {beat(run.Running), [...]run.Status{"running", "running", "cancelling", "running", "running"}},
		"pause":     {beat(run.ToolPending), [...]run.Status{run.ToolPending, run.ToolPending, "cancelling", run.ToolPending, run.ToolPending}},
		"cancel":    {func(r *run.Run) { cancel(r) }, [...]run.Status{"cancelling", "cancelling", "cancelling", "cancelled", "cancelled"}},
		"expire":    {func(r *run.Run) { r.Expire(noon) }, [...]run.Status{"stalled", "stalled", "cancelled", "stalled", "stalled"}},
	} {
		for i, status := range from {
			r := runIn(status)
			tc.change(r)
			if r.Status != tc.to[i] || r.Deadline.IsZero() != r.Status.Terminal() {
				t.Errorf("%s from %s gives %s with the deadline %v, want %s", name, status, r.Status, r.Deadline, tc.to[i])
			}
		}
	}
}

func TestTerminalStatusIsFinal(t *testing.T) {
	for _, first := range run.TerminalStatuses() {
		for _, second := range run.TerminalStatuses() {
			r := runIn(first)
			events, err := r.Finish(noon, second, "")
			events = append(events, cancel(r)...)
			if r.Status != first || len(events) > 0 || errors.Is(err, run.ErrFinished) != (first != second) {
				t.Errorf("%s, then %s: got %s, %v and %v", first, second, r.Status, events, err)
			}
		}
	}
}

func TestRunIsOverdueFromItsDeadlineOn(t *testing.T) {
	r := runIn(run.Running)
	for _, tc := range []struct {
		beat run.Beat
		life time.Duration
	}{
		{run.Beat{}, 15 * time.Minute},
		{run.Beat{TTLSeconds: 30}, 30 * time.Second},
		{run.Beat{Status: run.ApprovalRequired}, week},
		{run.Beat{Status: run.Running}, 30 * time.Second},
	} {
		_, err := r.Heartbeat(noon, tc.beat, week)
		if end := noon.Add(tc.life); err != nil || r.Brief().Overdue(end.Add(-1)) || !r.Brief().Overdue(end) {
			t.Errorf("after %+v the deadline is %v (%v), want %v", tc.beat, r.Deadline, err, end)
		}
	}
}

func TestFullLogRefusesTheWorkerButTakesACancelAndTheClosingEvent(t *testing.T) {
	r := runIn(run.Running)
	for r.Events < run.MaxEvents {
		if _, err := r.Report(noon, run.Event{Type: "delta"}, run.Sequence{}, week); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := r.Report(noon, run.Event{Type: "delta"}, run.Sequence{}, week); !errors.Is(err, run.ErrEventLimit) {
		t.Errorf("one event too many: %v", err)
	}
	for _, status := range []run.Status{run.ToolPending, run.Running} {
		if events, err := r.Heartbeat(noon, run.Beat{Status: status}, week); r.Status != status || len(events) > 0 || err != nil {
			t.Errorf("a heartbeat to %s gives %s, %v and %v", status, r.Status, events, err)
		}
	}
	asked := cancel(r)
	if closing, err := r.Finish(noon, run.Cancelled, ""); len(asked) != 1 || len(closing) != 1 || err != nil {
		t.Errorf("got %v, %v and %v", asked, closing, err)
	}
}

func TestEmptyStoredTokenMatchesNothing(t *testing.T) {
	r := runIn(run.Running)
	r.Token = ""
	if err := r.CheckWorker(""); !errors.Is(err, run.ErrTokenMismatch) {
		t.Errorf("as a worker: %v", err)
	}
	if err := r.CheckRestart(run.Start{ID: "r", SessionID: "s"}); !errors.Is(err, run.ErrAlreadyStarted) {
		t.Errorf("as a retry: %v", err)
	}
}

func cancel(r *run.Run) []run.Event {
	events, _ := r.Cancel(noon, nil)
	return events
}

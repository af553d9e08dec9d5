package chat_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// withJob returns a session whose job "j" is at that attempt.
func withJob(attempt int) *session {
	s, m := newSession("s"), queue.Message{ID: "m", Text: "m", Attempt: attempt}
	s.Site, s.MaxAttempts, s.Waiting = 1, 3, queue.Measure(m)
	s.StartJob(m, "j", "log", chat.Worker{Token: token, TTLSeconds: 60})
	s.save()
	return s
}

func TestWhatTheEndOfAJobDoesToItsMessage(t *testing.T) {
	fail := func(retry chat.Retry) step {
		return func(s *session) error {
			return s.Finish(s.runs["j"], token, chat.Ending{Status: run.Failed, Retry: retry})
		}
	}
	pause := func(s *session) error {
		return s.Pause(s.runs["j"], token, run.ApprovalRequired, run.Pause{ID: "p"}, nil)
	}
	resume := func(s *session) error { return s.Resume(s.runs["j"], run.Answer{PauseID: "p"}, run.Owner, nil) }
	for name, tc := range map[string]struct {
		attempt int
		steps   []step
		want    chat.Outcome
		// delay is before its spread of a quarter.
		delay time.Duration
	}{
		"completed":                     {1, []step{finish("j", run.Completed, false)}, chat.Answered, 0},
		"over budget":                   {1, []step{finish("j", run.BudgetExceeded, false)}, chat.Answered, 0},
		"failed":                        {1, []step{fail(chat.Retry{})}, chat.Retried, time.Second},
		"failed again":                  {2, []step{fail(chat.Retry{})}, chat.Retried, 2 * time.Second},
		"failed for the last time":      {3, []step{fail(chat.Retry{After: new(time.Minute)})}, chat.Failed, 0},
		"failed with no retry":          {1, []step{fail(chat.Retry{Never: true})}, chat.Failed, 0},
		"failed with a delay":           {1, []step{fail(chat.Retry{After: new(time.Minute)})}, chat.Retried, time.Minute},
		"stalled":                       {1, []step{pass(time.Minute), look}, chat.Retried, time.Second},
		"interrupted by its worker":     {3, []step{finish("j", run.Interrupted, false)}, chat.Failed, 0},
		"interrupted by a start":        {3, []step{start("other", run.Interrupt)}, chat.Returned, 0},
		"failed after a cancel":         {1, []step{cancel("j"), fail(chat.Retry{})}, chat.Cancelled, 0},
		"silent through the grace":      {1, []step{cancel("j"), pass(9 * time.Second), heartbeat("j", token), pass(time.Second), look}, chat.Cancelled, 0},
		"paused while cancelling":       {1, []step{cancel("j"), pause}, chat.Cancelled, 0},
		"cancelled while queued":        {1, []step{pause, resume, cancel("j")}, chat.Cancelled, 0},
		"paused with nobody to answer":  {1, []step{pause, pass(24 * time.Hour), look}, chat.Failed, 0},
		"paused for less than that":     {1, []step{pause, pass(23 * time.Hour), look}, "", 0},
		"resumed, and not taken for 1h": {1, []step{pause, resume, pass(time.Hour), look}, "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := withJob(tc.attempt)
			for _, call := range tc.steps {
				if err := s.do(call); err != nil {
					t.Fatal(err)
				}
			}
			back, failed := tc.want == chat.Retried || tc.want == chat.Returned, tc.want == chat.Failed
			if got, want := fmt.Sprint(s.outcome, s.Waiting.Count == 1, s.HasFailed("m")), fmt.Sprint(tc.want, back, failed); got != want {
				t.Errorf("the outcome, and whether the message waits or has failed, are %s, want %s", got, want)
			}
			if delay := max(s.Delay.Until.Sub(s.Now), 0); delay < tc.delay*3/4 || delay > tc.delay*5/4 {
				t.Errorf("the delay is %s, want about %s", delay, tc.delay)
			}
		})
	}
}

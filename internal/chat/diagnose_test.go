package chat_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

func TestDiagnose(t *testing.T) {
	now := time.Unix(1798193057, 0)
	ago := func(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }
	waiting := queue.Depth{Count: 1}
	ready := chat.State{Waiting: waiting, Site: 2}
	active := chat.State{Saved: chat.Saved{Active: []run.Brief{{ID: "r", Status: run.Running}}}, Waiting: waiting, Site: 2}
	failed := []chat.FailedMessage{{At: ago(90), Reason: queue.Failed}}
	heard := func(status run.Status, seconds, ttl int, deadline time.Time) chat.Evidence {
		return chat.Evidence{Run: &run.Run{ID: "r", Status: status, StartedAt: ago(500), UpdatedAt: ago(seconds), TTLSeconds: ttl, Deadline: deadline}}
	}
	woken := func(wakes chat.Wakes) chat.Evidence { return chat.Evidence{ReadyAt: ago(7), Wakes: wakes} }
	broken := errors.New("row x is not JSON")

	for name, c := range map[string]struct {
		state    chat.State
		evidence chat.Evidence
		cause    chat.Cause
		since    time.Time
		detail   string
	}{
		"nothing":                  {chat.State{}, chat.Evidence{}, chat.CauseIdle, ago(1000), "No run"},
		"heard from":               {active, heard(run.Running, 29, 300, ago(-9)), chat.CauseRunning, ago(500), "29s ago"},
		"silent":                   {active, heard(run.Running, 30, 300, ago(-9)), chat.CauseSilent, ago(500), "silent for 30s, so its worker may be dead. Its deadline ends it in 9s"},
		"silent for half its time": {active, heard(run.Running, 5, 10, ago(-5)), chat.CauseSilent, ago(500), "silent for 5s"},
		"silent, and PHP's":        {active, heard(run.Running, 400, 0, time.Time{}), chat.CauseSilent, ago(500), "no deadline"},
		"just cancelled":           {active, heard(run.Cancelling, 1, 300, ago(-9)), chat.CauseRunning, ago(500), "yet to stop"},
		"paused":                   {active, heard(run.ApprovalRequired, 60, 300, ago(-9)), chat.CausePaused, ago(60), "approval_required, and has waited 1m0s"},
		"claimed":                  {chat.State{Saved: chat.Saved{Claim: queue.Claim{ID: "c", Deadline: ago(-4)}}}, chat.Evidence{}, chat.CauseClaimed, ago(1000), "in 4s"},
		"no wakes":                 {ready, woken(chat.Wakes{}), chat.CauseNoWorker, ago(7), "ready for 7s"},
		"a permit is free":         {ready, woken(chat.Wakes{Limit: 2, Running: 1}), chat.CauseWaking, ago(7), "being woken"},
		"no place is free":         {ready, woken(chat.Wakes{Limit: 2, Running: 2}), chat.CauseWakeLimit, ago(7), "which is 2"},
		"a wake failed":            {ready, woken(chat.Wakes{Limit: 2, Running: 2, Failures: 1, Cause: "404"}), chat.CauseWakeFailing, ago(7), "site 2 failed: 404"},
		"wakes cannot be sent":     {ready, woken(chat.Wakes{Limit: 2, Corrupt: broken}), chat.CauseCorrupt, ago(7), "row x"},
		"put off":                  {ready, chat.Evidence{Postponed: true}, chat.CausePutOff, ago(1000), "postponed it"},
		"delayed": {chat.State{Waiting: waiting, Site: 2, Saved: chat.Saved{Delay: chat.Delay{Until: ago(-3)}}}, chat.Evidence{Run: &run.Run{Error: "busy"}},
			chat.CauseDelayed, ago(1000), "in 3s. The error was: busy"},
		"left by an upgrade":        {chat.State{Waiting: waiting}, chat.Evidence{HasJobs: true}, chat.CauseUnattended, ago(1000), "upgrade"},
		"on a layout with no jobs":  {chat.State{Waiting: waiting}, chat.Evidence{}, chat.CauseNoWorker, ago(1000), "agents-api"},
		"failed":                    {chat.State{Saved: chat.Saved{Failed: failed}}, chat.Evidence{Run: &run.Run{Error: "no quota"}}, chat.CauseFailed, ago(90), "gave up. The error was: no quota"},
		"what waits before failure": {chat.State{Waiting: waiting, Site: 2, Saved: chat.Saved{Failed: failed}}, chat.Evidence{}, chat.CauseNoWorker, ago(1000), "no wakes"},
		"corrupt before all else":   {ready, chat.Evidence{Corrupt: broken}, chat.CauseCorrupt, ago(1000), "row x"},
	} {
		t.Run(name, func(t *testing.T) {
			c.state.ChangedAt, c.evidence.Now = ago(1000), now
			if got := c.state.Diagnose(c.evidence); got.Cause != c.cause || !got.Since.Equal(c.since) || !strings.Contains(got.Detail, c.detail) {
				t.Errorf("got %+v, want %s since %s, with %q", got, c.cause, c.since, c.detail)
			}
		})
	}
}

func TestSubjectIsTheRunThatHoldsTheSessionUp(t *testing.T) {
	paused, running, latest := run.Brief{ID: "paused", Status: run.ToolPending}, run.Brief{ID: "running", Status: run.Running}, run.Brief{ID: "latest"}
	for want, state := range map[string]chat.State{
		"running": {Saved: chat.Saved{Active: []run.Brief{paused, running}, Latest: latest}},
		"paused":  {Saved: chat.Saved{Active: []run.Brief{paused}, Latest: latest}},
		"failed":  {Saved: chat.Saved{Failed: []chat.FailedMessage{{RunID: "earlier"}, {RunID: "failed"}}, Latest: latest}},
		"latest":  {Saved: chat.Saved{Failed: []chat.FailedMessage{{RunID: "failed"}}, Latest: latest}, Waiting: queue.Depth{Count: 1}},
	} {
		if got := state.Subject(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Package run is the state machine of a chat run. It does no I/O, and is given
// the time.
//
//	             heartbeat(status)
//	start ──▶ running ◀─────────▶ runtime_tool_pending, approval_required
//	           │  │                    │ cancel
//	           │  │ cancel             ▼
//	           │  └──▶ cancelling ──▶ cancelled     (also at the deadline)
//	           │
//	           ├──▶ stalled                         at the deadline
//	           ├──▶ interrupted                     by a start with on_busy: interrupt
//	           └──▶ any terminal status             finish
//
// The last three leave any active status. A terminal status is final.
//
// A job pauses in another way, since it gives its worker back:
//
//	         pause              resume            take
//	running ──────▶ paused ──────────▶ queued ──────▶ running
//
// A job that its worker hands over for a model call stays running throughout.
package run

import "slices"

// A Status is where a run is in its life.
type Status string

// The statuses. Queued is a resumed job, or a run that PHP has yet to begin.
const (
	Queued           Status = "queued"
	Running          Status = "running"
	Cancelling       Status = "cancelling"
	ToolPending      Status = "runtime_tool_pending"
	ApprovalRequired Status = "approval_required"

	Completed      Status = "completed"
	Failed         Status = "failed"
	Cancelled      Status = "cancelled"
	BudgetExceeded Status = "budget_exceeded"
	Stalled        Status = "stalled"
	Interrupted    Status = "interrupted"
)

var (
	active   = []Status{Queued, Running, Cancelling, ToolPending, ApprovalRequired}
	terminal = []Status{Completed, Failed, Cancelled, BudgetExceeded, Stalled, Interrupted}
)

// Statuses lists every status.
func Statuses() []Status { return slices.Concat(active, terminal) }

// TerminalStatuses lists the ways in which a run ends.
func TerminalStatuses() []Status { return slices.Clone(terminal) }

// HasWorker reports whether a worker is, or should be, at work on the run.
func (s Status) HasWorker() bool { return s == Running || s == Cancelling }

// Paused reports whether the run waits for a tool or a person.
func (s Status) Paused() bool { return s == ToolPending || s == ApprovalRequired }

// Active reports whether the run has yet to end.
func (s Status) Active() bool { return slices.Contains(active, s) }

// Terminal reports whether the run has ended.
func (s Status) Terminal() bool { return slices.Contains(terminal, s) }

// Succeeded reports whether a run that ended so has given its answer.
func (s Status) Succeeded() bool { return s == Completed || s == BudgetExceeded }

// Known reports whether s is a status at all.
func (s Status) Known() bool { return s.Active() || s.Terminal() }

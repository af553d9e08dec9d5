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
package run

// A Status is where a run is in its life.
type Status string

// The statuses. Only PHP writes Queued.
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

// Paused reports whether the run waits for a tool or a person.
func (s Status) Paused() bool { return s == ToolPending || s == ApprovalRequired }

// Active reports whether the run has yet to end.
func (s Status) Active() bool { return s == Queued || s == Running || s == Cancelling || s.Paused() }

// Terminal reports whether the run has ended.
func (s Status) Terminal() bool {
	return s == Completed || s == Failed || s == Cancelled || s == BudgetExceeded || s == Stalled || s == Interrupted
}

// Known reports whether s is a status at all.
func (s Status) Known() bool { return s.Active() || s.Terminal() }

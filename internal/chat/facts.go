package chat

import (
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// A Fact is something that a rule did. Only the types below are facts, and a layout
// fails on one that it does not store.
type Fact interface{ fact() }

// The facts about runs. Events are those that the change added to the run's log.
type (
	// RunStarted is a run with a new id, which may only reserve that id.
	RunStarted struct {
		Run    *run.Run
		Events []run.Event
	}
	// RunBound is a reservation that has moved into this session.
	RunBound struct{ Run *run.Run }
	// RunMoved is a reservation that has left for the session To.
	RunMoved struct{ To string }
	// RunLost is an active run whose row is gone.
	RunLost struct{ ID string }
	// EventAppended is a worker's event in a running run that has a session. All that it changes
	// is what [State.NoteRenewal] and [run.Run.NoteEvents] can repeat.
	EventAppended struct {
		Run   *run.Run
		Event run.Event
	}
	// RunChanged is any other change to a run.
	RunChanged struct {
		Run    *run.Run
		Events []run.Event
	}
	// RunEnded is a run that has just reached its final status.
	RunEnded struct {
		Run    *run.Run
		Events []run.Event
	}
)

// The facts about messages.
type (
	// MessageQueued is a new message, behind all others.
	MessageQueued struct{ Message queue.Message }
	// MessageWithdrawn is a waiting message that its owner deleted.
	MessageWithdrawn struct{ Message queue.Message }
	// MessagesClaimed have left the queue: for good if ClaimID is empty, and
	// otherwise until that claim closes.
	MessagesClaimed struct {
		Messages []queue.Message
		ClaimID  string
	}
	// ClaimExtended is the open claim, whose deadline an outage has moved.
	ClaimExtended struct{}
	// ClaimAcked is a claim whose messages are gone for good.
	ClaimAcked struct{ ClaimID string }
	// MessagesReturned are those of an unacked claim, now ahead of all others.
	MessagesReturned struct{ Claim queue.Claim }
	// MessagesExpired have waited out the retention.
	MessagesExpired struct{ Messages []queue.Message }
)

// The facts about jobs and failed messages. Only the rows layout can store them.
type (
	// MessageTaken has left the queue, and is held by the session's job.
	MessageTaken struct{ Message queue.Message }
	// JobHandedOver has left its worker for a model call, and holds no wake's permit.
	JobHandedOver struct{}
	// JobEnded says what became of a job's message. Failure goes with the outcome Failed.
	JobEnded struct {
		Job     Job
		Outcome Outcome
		Failure queue.Failure
	}
	// JobMessageWithdrawn is deleted ahead of its job's end.
	JobMessageWithdrawn struct{ ID string }
	// QueueCleared withdraws every waiting message.
	QueueCleared struct{}
	// MessageFailed has failed while it waited.
	MessageFailed struct {
		Message queue.Message
		Failure queue.Failure
	}
	// MessageRetried had failed, and now waits behind all others.
	MessageRetried struct{ Message queue.Message }
	// FailedMessageDropped is deleted.
	FailedMessageDropped struct {
		ID    string
		Cause DropCause
	}
)

// The facts about a message's [Journal], whose steps are numbered from 0. Only the rows layout can store them.
type (
	// StepAdded is a new step, after all others.
	StepAdded struct {
		MessageID string
		Index     int
		Step      Step
	}
	// StepClosed was begun, and is now done or failed.
	StepClosed StepAdded
	// StepsForgotten are those in [From, To), at the journal's end.
	StepsForgotten struct {
		MessageID string
		From, To  int
	}
)

// An Outcome is what the end of a job does to its message.
type Outcome string

// The outcomes.
const (
	Answered  Outcome = "answered"  // it is deleted
	Cancelled Outcome = "cancelled" // it is deleted
	Retried   Outcome = "retried"   // it goes back to the front, for its next attempt
	Returned  Outcome = "returned"  // it goes back to the front, and no attempt is counted
	Failed    Outcome = "failed"
)

// A DropCause is why a message was deleted unanswered.
type DropCause string

// The causes.
const (
	Withdrawn DropCause = "withdrawn"
	Expired   DropCause = "expired"
	Displaced DropCause = "displaced" // by a new message, from a full queue
	Erased    DropCause = "erased"
)

// The facts that end the owner's state. No other fact follows them.
type (
	// SessionExpired is a session that has been idle for the retention.
	SessionExpired struct{}
	// SessionErased counts the active runs and the unanswered messages that were lost.
	SessionErased struct{ Runs, Messages int }
)

func (RunStarted) fact()           {}
func (RunBound) fact()             {}
func (RunMoved) fact()             {}
func (RunLost) fact()              {}
func (EventAppended) fact()        {}
func (RunChanged) fact()           {}
func (RunEnded) fact()             {}
func (MessageQueued) fact()        {}
func (MessageWithdrawn) fact()     {}
func (MessagesClaimed) fact()      {}
func (ClaimExtended) fact()        {}
func (ClaimAcked) fact()           {}
func (MessagesReturned) fact()     {}
func (MessagesExpired) fact()      {}
func (MessageTaken) fact()         {}
func (JobHandedOver) fact()        {}
func (JobEnded) fact()             {}
func (JobMessageWithdrawn) fact()  {}
func (QueueCleared) fact()         {}
func (MessageFailed) fact()        {}
func (MessageRetried) fact()       {}
func (FailedMessageDropped) fact() {}
func (StepAdded) fact()            {}
func (StepClosed) fact()           {}
func (StepsForgotten) fact()       {}
func (SessionExpired) fact()       {}
func (SessionErased) fact()        {}

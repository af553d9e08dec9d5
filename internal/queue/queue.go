// Package queue holds the rules of a session's follow-up messages. It does no
// I/O, and is given the time.
//
// Messages wait in order. A plain claim takes the oldest for good. A claim with
// an ack deadline holds them: they are gone once acked, and otherwise go back
// to the front. While such a claim is open no other takes anything, so order
// holds.
package queue

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/run"
)

// The limits on a session's queue, which count held messages too, and on a claim.
const (
	MaxMessages   = 1000
	MaxBytes      = 8 << 20
	MaxClaimBytes = 1 << 20
)

// The refusals of a queue.
var (
	ErrFull         = errors.New("the session's queue is full")
	ErrNotEmpty     = errors.New("messages are waiting or unacked, and if_drained is set")
	ErrNotFound     = errors.New("no such message is waiting")
	ErrNotFailed    = errors.New("no such message has failed")
	ErrClaimExpired = errors.New("the claim is not open")
)

// A Message is a follow-up for a run. Its JSON form is stored.
type Message struct {
	ID            string         `json:"id"`
	SessionID     string         `json:"session"`
	RunID         string         `json:"run"`
	Agent         string         `json:"agent,omitzero"`
	Text          string         `json:"text"`
	Attachments   jsontext.Value `json:"attachments,omitzero"`
	ClientContext jsontext.Value `json:"client_context,omitzero"`
	CreatedAt     time.Time      `json:"created_at"`
	// Attempt numbers the message's next or current delivery, from 1.
	Attempt int `json:"attempt"`
	// Site is where a workspace's message was sent from, if that is known.
	Site int64 `json:"site,omitzero"`
	// Failure is zero unless the message has failed.
	Failure Failure `json:"failure,omitzero"`
	// Unknown keeps the stored fields of a later release.
	Unknown jsontext.Value `json:",embed"`
}

// Valid reports whether a stored message is whole.
func (m Message) Valid() bool { return m.ID != "" && m.Attempt > 0 }

// A Failure says why no job answered a message.
type Failure struct {
	Reason Reason `json:"reason"`
	// Error is that of the last attempt's run.
	Error string `json:"error,omitzero"`
	// RetryBy is who may send the message again.
	RetryBy run.Role       `json:"retry_by,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// A Reason is the kind of a failure.
type Reason string

// The reasons.
const (
	Failed         Reason = "failed"
	Stalled        Reason = "stalled"
	OwnerForbidden Reason = "owner_forbidden"
)

// ReasonFor returns why a message fails whose last job ended with that status.
func ReasonFor(status run.Status) Reason {
	if status == run.Stalled {
		return Stalled
	}
	return Failed
}

// Size is the message's weight against the limits in bytes.
func (m Message) Size() int {
	return len(m.Agent) + len(m.Text) + len(m.Attachments) + len(m.ClientContext)
}

// A Depth measures some messages.
type Depth struct {
	Count int `json:"count"`
	Bytes int `json:"bytes"`
}

// Valid reports whether a stored depth is neither negative nor so large that a sum overflows.
func (d Depth) Valid() bool { return min(d.Count, d.Bytes) >= 0 && max(d.Count, d.Bytes) < 1<<40 }

// Measure returns the depth of messages.
func Measure(messages ...Message) Depth {
	depth := Depth{Count: len(messages)}
	for _, m := range messages {
		depth.Bytes += m.Size()
	}
	return depth
}

// Plus returns the depth of both sets of messages together.
func (d Depth) Plus(o Depth) Depth { return Depth{d.Count + o.Count, d.Bytes + o.Bytes} }

// Minus returns the depth that is left without some of the messages.
func (d Depth) Minus(o Depth) Depth { return Depth{d.Count - o.Count, d.Bytes - o.Bytes} }

// A Claim holds messages until they are acked. Its JSON form is stored. The
// zero Claim stands for none.
type Claim struct {
	ID string `json:"id"`
	// RunID is the run that the claim belongs to, if any.
	RunID      string    `json:"run,omitzero"`
	AckSeconds int       `json:"ack_seconds"`
	Deadline   time.Time `json:"deadline"`
	Held       Depth     `json:"held"`
	// Unknown keeps the stored fields of a later release.
	Unknown jsontext.Value `json:",embed"`
}

// Open reports whether there is a claim.
func (c Claim) Open() bool { return c.ID != "" }

// Renewed returns the claim with its full time to run again.
func (c Claim) Renewed(now time.Time) Claim {
	c.Deadline = now.Add(time.Duration(c.AckSeconds) * time.Second)
	return c
}

// Lapsed reports whether an open claim's messages must go back: its time is up,
// or its run is no longer among the active ones.
func (c Claim) Lapsed(now time.Time, active []run.Brief) bool {
	if !c.Open() {
		return false
	}
	orphaned := c.RunID != "" && run.Index(active, c.RunID) < 0
	return orphaned || !now.Before(c.Deadline)
}

// CheckLimits fails with [ErrFull] unless m fits beside the waiting and held messages.
func CheckLimits(m Message, waiting, held Depth, maxBytes int) error {
	switch {
	case waiting.Count+held.Count >= MaxMessages:
		return fmt.Errorf("%w: the limit is %d messages", ErrFull, MaxMessages)
	case waiting.Bytes+held.Bytes+m.Size() > maxBytes:
		return fmt.Errorf("%w: the limit is %d KiB", ErrFull, maxBytes>>10)
	}
	return nil
}

// Batch returns the oldest messages that fit in one claim, and always one.
func Batch(waiting []Message) []Message {
	size := 0
	for i, m := range waiting {
		size += m.Size()
		if size > MaxClaimBytes && i > 0 {
			return waiting[:i]
		}
	}
	return waiting
}

// Returned returns held messages as they go back to the queue.
func Returned(held []Message) []Message {
	messages := slices.Clone(held)
	for i := range messages {
		messages[i].Attempt++
	}
	return messages
}

// Attended reports whether one of the active runs will see a new message,
// provided that its worker finishes only when the queue is drained.
func Attended(active []run.Brief) bool {
	return slices.ContainsFunc(active, func(b run.Brief) bool { return b.Status != run.Cancelling })
}

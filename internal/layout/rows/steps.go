package rows

import (
	"context"
	"strconv"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// StepKind is that of a [StepRow].
const StepKind record.Kind = "step"

// A StepRow is one step of a message's journal. Its name follows from its place there, and the
// head counts the steps. So one statement reads a journal, and a new step rewrites no other.
type StepRow struct {
	record.Base
	Session head.SessionRef `json:"tie"`
	Step    chat.Step       `json:"step"`
}

// Valid implements [record.Shape].
func (r StepRow) Valid() bool { return r.Session.Valid() && r.Step.Valid() }

func stepKey(table store.Table, epoch, messageID string, index int) store.Key {
	return head.RowKey(StepKind, table, epoch, messageID+"/"+strconv.Itoa(index))
}

func stepKeys(table store.Table, epoch, messageID string, summary chat.JournalSummary) []store.Key {
	keys := make([]store.Key, summary.Steps)
	for i := range keys {
		keys[i] = stepKey(table, epoch, messageID, i)
	}
	return keys
}

func (s *Session) stepKey(messageID string, index int) store.Key {
	return stepKey(s.Ref.Scope.Table(), s.Stored.Epoch, messageID, index)
}

// Journal returns a message's steps. Unlike other rows, a step that was quarantined is not
// left out, since a handler would then run it again.
func (s *Session) Journal(messageID string) (chat.Journal, error) {
	keys := stepKeys(s.Ref.Scope.Table(), s.Stored.Epoch, messageID, s.State().Journals[messageID])
	if err := s.Tx.Load(keys...); err != nil {
		return nil, err
	}
	journal := make(chat.Journal, len(keys))
	for i, key := range keys {
		row, err := record.Get[StepRow](s.Tx, key)
		switch {
		case err != nil:
			return nil, err
		case row == nil:
			return nil, store.Corrupt(key, "is missing")
		case row.Session != s.SessionRef():
			return nil, store.Corrupt(key, "holds another session's step")
		}
		journal[i] = row.Step
	}
	return journal, nil
}

func (s *Session) addStep(added chat.StepAdded) error {
	return record.Insert(s.Tx, s.stepKey(added.MessageID, added.Index), StepRow{Session: s.SessionRef(), Step: added.Step})
}

func (s *Session) closeStep(closed chat.StepClosed) error {
	return record.Put(s.Tx, s.stepKey(closed.MessageID, closed.Index), StepRow{Session: s.SessionRef(), Step: closed.Step})
}

func (s *Session) forgetSteps(forgotten chat.StepsForgotten) error {
	for i := forgotten.From; i < forgotten.To; i++ {
		if err := s.Tx.Delete(s.stepKey(forgotten.MessageID, i)); err != nil {
			return err
		}
	}
	return nil
}

// dropJournals deletes the journals of the messages that have left the session, whichever way they left.
func (s *Session) dropJournals() {
	if !s.Changed() {
		return
	}
	state := s.State()
	for id, summary := range state.Journals {
		if s.InHead() && s.mayHold(id) {
			continue
		}
		for _, key := range stepKeys(s.Ref.Scope.Table(), s.Stored.Epoch, id, summary) {
			s.Tx.DeleteUnread(key)
		}
		delete(state.Journals, id)
	}
}

// mayHold reports whether the session has a message. An open claim may have any.
func (s *Session) mayHold(messageID string) bool {
	state := s.State()
	return state.Job.MessageID == messageID || state.Claim.Open() || state.HasFailed(messageID) || s.WaitingSet()(messageID)
}

// CollectSteps deletes the steps whose owner's state is gone, as when its head was quarantined.
func CollectSteps(ctx context.Context, pass layout.Pass) error {
	return head.CollectDependent(ctx, pass.Pass, StepKind, func(r *StepRow) (head.SessionRef, time.Time) { return r.Session, time.Time{} })
}

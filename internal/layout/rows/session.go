package rows

import (
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/store"
)

// A sessionStore implements [layout.Session] and [head.Contents].
type sessionStore struct {
	*head.Session
	// runs has the row of each run that was read, by the run's id.
	runs map[string]*RunRow
	// slots has the slot of each message that was read, by the message's id.
	slots map[string]string
}

func open(tx *store.Tx, ref layout.Ref) (*sessionStore, error) {
	shared, err := head.Open(tx, ref)
	if err != nil {
		return nil, err
	}
	state, stored := shared.State(), shared.Stored
	state.Active, state.Latest, state.Waiting, state.MaxQueueBytes = stored.Active, stored.Latest, stored.Queue.Depth(), queue.MaxBytes
	return &sessionStore{shared, map[string]*RunRow{}, map[string]string{}}, nil
}

func (s *sessionStore) Save(facts []chat.Fact) error {
	for _, fact := range facts {
		if err := s.Apply(fact, s); err != nil {
			return err
		}
	}
	state := s.State()
	s.Stored.Active, s.Stored.Latest, state.Waiting = state.Active, state.Latest, s.Stored.Queue.Depth()
	s.Stored.Sent, s.Stored.Notes = nil, nil // which an import leaves
	return s.Write()
}

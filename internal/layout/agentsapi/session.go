package agentsapi

import (
	"fmt"
	"slices"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi/phpstate"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// maxQueueBytes is small because all owners share the row.
const maxQueueBytes = 256 << 10

// A sessionStore implements [layout.Session] and [head.Contents] with a session's part of PHP's row.
type sessionStore struct {
	*head.Session
	layout *Layout
	key    store.Key
	opened *phpstate.State
}

func (l *Layout) Open(tx *store.Tx, ref layout.Ref) (layout.Session, error) {
	shared, err := head.Open(tx, ref)
	if err != nil {
		return nil, err
	}
	s := &sessionStore{Session: shared, layout: l, key: StateRow(ref.Scope)}
	s.opened, err = l.State(tx, ref.Scope)
	if err != nil {
		return nil, err
	}
	s.summarize()
	return s, nil
}

// row returns PHP's row with the transaction's changes so far.
func (s *sessionStore) row() *phpstate.State {
	value, _ := s.Tx.Value(s.key) // Open has fetched it
	if changed, ok := value.(*phpstate.State); ok {
		return changed
	}
	return s.opened
}

// summarize fills in the state from PHP's row, which PHP changes without the head.
func (s *sessionStore) summarize() {
	state := s.State()
	state.Active, state.Latest, state.Waiting, state.MaxQueueBytes = nil, run.Brief{}, queue.Depth{}, maxQueueBytes
	for _, r := range s.runs() {
		state.Latest = run.Brief{ID: r.ID, Status: r.Status}
		if r.Status.Active() {
			state.Active = append(state.Active, run.Brief{ID: r.ID, Status: r.Status, Deadline: s.layout.deadline(r)})
		}
		if r.UpdatedAt.After(state.ChangedAt) {
			state.ChangedAt = r.UpdatedAt
		}
	}
	for _, m := range s.messages() {
		state.Waiting = state.Waiting.Plus(queue.Measure(m))
		if m.CreatedAt.After(state.ChangedAt) {
			state.ChangedAt = m.CreatedAt
		}
	}
}

func (s *sessionStore) HasOwners() bool {
	return s.Session.HasOwners() ||
		slices.ContainsFunc(s.row().RunsIn(s.Ref.Session), func(r *phpstate.Run) bool { return r.Owner != "" }) ||
		slices.ContainsFunc(s.items(), func(item *phpstate.Item) bool { return item.Owner != "" })
}

func (s *sessionStore) Save(facts []chat.Fact) error {
	for _, fact := range facts {
		err := s.Apply(fact, s)
		if _, erased := fact.(chat.SessionErased); erased {
			err = s.erase()
		}
		if err != nil {
			return err
		}
	}
	if len(facts) > 0 {
		s.summarize()
		s.dropStaleNotes()
	}
	// The lists of runs follow from PHP's row, so the head does not keep them.
	state := s.State()
	active, latest := state.Active, state.Latest
	state.Active, state.Latest = nil, run.Brief{}
	defer func() { state.Active, state.Latest = active, latest }()
	return s.Write()
}

func (s *sessionStore) put(row *phpstate.State) error {
	if limit := s.Tx.MaxValue(); row.Size() > limit {
		return fmt.Errorf("%w: agents-api's row would have %d bytes, and %d fit", store.ErrTooLarge, row.Size(), limit)
	}
	return s.Tx.Put(s.key, row)
}

// checkNew refuses a new run or message that PHP could not work with, or that
// would use the room which those under way need to finish. texts has its fields.
func (s *sessionStore) checkNew(texts map[string]string) error {
	texts["session_id"] = s.Ref.Session
	for _, field := range []string{"run_id", "session_id"} {
		if phpserial.IsIntKey(texts[field]) {
			return fmt.Errorf("%w: %s is a whole number, which agents-api would take for a corrupt row: give it a prefix", layout.ErrUnsupported, field)
		}
	}
	// Escaped, an emoji would reach PHP, but PHP could not write the row again.
	for field, text := range texts {
		if s.Tx.Charset() == store.UTF8MB3 && !store.UTF8MB3.Carries(text) {
			return fmt.Errorf("%s: %w", field, store.ErrUnstorable)
		}
	}
	if size := s.row().Size(); size > s.layout.store.MaxPacket()/2 {
		return fmt.Errorf("%w: agents-api's row has %d bytes, and takes no new run or message past half of that limit: "+
			"raise it, shorten --retention, use --adopt-php-runs, or run runctl-server import", store.ErrTooLarge, size)
	}
	return nil
}

func (s *sessionStore) erase() error {
	runs, items := s.runs(), s.items()
	if len(runs) == 0 && !slices.ContainsFunc(items, s.owns) {
		return nil
	}
	row := s.row().Clone()
	for _, r := range runs {
		row.RemoveRun(r.ID)
		row.PutRun(r.Erased())
	}
	row.PutQueue(s.Ref.Session, slices.DeleteFunc(slices.Clone(items), s.owns))
	return s.put(row)
}

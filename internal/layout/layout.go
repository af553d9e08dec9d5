// Package layout says what a way of storing sessions must do. It holds no rules.
//
// There are two layouts. Package rows keeps runs and messages in rows of our own,
// and package agentsapi keeps them in the row of PHP's agents-api. Both keep what
// PHP need not see with packages head and eventlog. Package migrate moves state
// from one layout or format to another.
package layout

import (
	"context"
	"errors"
	"regexp"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// The names of the layouts.
const (
	RowsName      = "rows"
	AgentsAPIName = "agents-api"
)

// The refusals of a layout.
var (
	ErrUnsupported = errors.New("this layout cannot hold the value")
	// ErrNeedsRows refuses what only the rows layout offers.
	ErrNeedsRows = errors.New("jobs and session streams need the rows layout: move the state there with runctl-server import")
	// ErrUnknownFact is a bug: a rule has done what the layout cannot store.
	ErrUnknownFact = errors.New("the layout does not store this fact")
	ErrBadCursor   = errors.New("cursor is not one that this route gave")
)

// PageSize is how many sessions a page of [Layout.List] covers.
const PageSize = 100

// IsHash reports whether text is a SHA-256 in hex, as fingerprints and cursors are.
var IsHash = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString

// A Scope is a namespace of runs and sessions: a site's own, or a workspace's.
type Scope struct {
	// Home is the site whose options table holds our rows.
	Home wordpress.Site
	// Workspace is a fingerprint, and empty for the site's own state.
	Workspace string
}

// Table returns the table that holds the scope's rows.
func (s Scope) Table() store.Table { return s.Home.Options() }

// A Ref names one owner's state in one session.
type Ref struct {
	Scope   Scope
	Session string
	// Owner is a fingerprint, and empty for unowned state.
	Owner string
}

// Hash names the session's rows, which all its owners share.
func (r Ref) Hash() string { return record.Hash("head", r.Scope.Workspace, r.Session) }

// A Search says which sessions to list.
type Search struct {
	Scope Scope
	// Workspaces adds those of every workspace that is at home on the scope's site.
	Workspaces bool
	// Session, if set, is the only id wanted.
	Session string
	// Failed lets a layout pass over the sessions in which no message can have failed.
	Failed bool
}

// Covers reports whether the search is for ref.
func (s Search) Covers(ref Ref) bool {
	return ref.Scope.Home.ID == s.Scope.Home.ID && (s.Workspaces || ref.Scope.Workspace == s.Scope.Workspace) && (s.Session == "" || s.Session == ref.Session)
}

// A Layout keeps sessions in rows. Its methods that take no context do no I/O of
// their own: they name rows, or work in the caller's transaction.
type Layout interface {
	// Scope returns the state that a caller reaches.
	Scope(session.Caller) Scope
	// Mutex guards every change to the session.
	Mutex(Ref) store.Key
	// SessionRows are those that Open reads. One of them changes whenever the session does.
	SessionRows(Ref) []store.Key
	// StateRows are those of them that tell of every change but an appended event.
	StateRows(Ref) []store.Key
	// RunRow is the row that holds a run.
	RunRow(scope Scope, id string) store.Key

	// FindRun returns any owner's run, or nil. It only says where to look:
	// decisions need the run as its session gives it.
	FindRun(tx *store.Tx, scope Scope, id string) (*run.Run, error)
	// Open loads a session, which is empty if nothing is stored.
	Open(tx *store.Tx, ref Ref) (Session, error)

	// List returns a page of the sessions that a search covers, and the cursor of the
	// next page, which is empty after the last.
	List(ctx context.Context, search Search, cursor string) ([]Ref, string, error)
	// Walk visits, a page at a time, the sessions at home on a site that may have
	// a deadline or have expired. It may visit one twice.
	Walk(ctx context.Context, site wordpress.Site, pass *record.Pass, visit func([]Ref) error) error
	// CollectRuns deletes the runs at home on a site that ended before the pass's cutoff.
	CollectRuns(ctx context.Context, pass Pass) error
	// Hides reports whether the scope may have runs that FindRun does not find.
	Hides(Scope) bool
}

// A Pass is one sweep of one site's table.
type Pass struct {
	*record.Pass
	Layout Layout
	Site   wordpress.Site
	// Sites are all of the installation's. Only the sweeper lists them, since that takes a query for each.
	Sites []wordpress.Site
}

// A Session is one owner's stored state in one session, for the length of a
// transaction. A row that an operator has quarantined is left out of what its
// methods return. Only Save changes anything.
type Session interface {
	// State returns the state, which the caller changes by the rules of package chat.
	State() *chat.State
	// Save stores the state, and the facts that changed it. It takes the messages that
	// were found quarantined off the queue.
	Save(facts []chat.Fact) error

	// Identify notes in the state what the caller shows of its owner and workspace.
	// authorized says that the source has agreed to the caller.
	Identify(c session.Caller, authorized bool)
	// HasOwners reports whether any named owner has state in the session.
	HasOwners() bool
	// Run returns the run with that id, of any owner and session, or nil.
	Run(id string) (*run.Run, error)
	// ActiveRun returns one of the state's active runs, or nil if it was quarantined.
	ActiveRun(id string) (*run.Run, error)
	// Events returns those of a run's events whose positions are in [from, to).
	Events(r *run.Run, from, to int) ([]run.Event, error)
	// Waiting returns up to limit of the oldest messages.
	Waiting(limit int) ([]queue.Message, error)
	// WaitingMessage returns the waiting message with that id, or nil.
	WaitingMessage(id string) (*queue.Message, error)
	// NewMessageID makes the id for a message that is about to be queued.
	NewMessageID() string
	// Expirable returns the waiting messages that retention may delete.
	Expirable() ([]queue.Message, error)
	// Acked reports whether there is a receipt for the claim.
	Acked(claimID string) (bool, error)
	// Remains names the rows that an erase must go on to delete. It must come before the erase.
	Remains() Remains

	// Replay returns the reply recorded under key, in any session of the scope, or
	// nil if there is none that is still in force.
	Replay(key string) (*Replay, error)
	// PutReplay records a reply, to be erased with this session. Save must follow.
	PutReplay(Replay) error
}

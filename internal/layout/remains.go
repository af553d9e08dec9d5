package layout

import "github.com/runctl/runctl/internal/store"

// Remains names what an owner's state leaves in the table when it is erased.
type Remains struct {
	// Epoch is the state's, and empty if it has no head.
	Epoch string
	// Rows are those that the state refers to. They may refer to further rows.
	Rows []store.Key
	// RunIDs are those of its runs that have no row of their own.
	RunIDs []string
	// Replays says that the state has recorded some. It does not know their names.
	Replays bool
}

// Empty reports whether nothing remains.
func (r Remains) Empty() bool { return r.Epoch == "" && len(r.Rows) == 0 }

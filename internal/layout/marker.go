package layout

import (
	"context"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// A marker records a database's layout. Its envelope has the format version.
type marker struct {
	Layout string `json:"layout"`
	// Import names the latest import to have begun, until it ends.
	Import string `json:"import,omitzero"`
}

func (m marker) Valid() bool { return m.Layout == RowsName || m.Layout == AgentsAPIName }

const markerName = store.Prefix + "marker"

func markerKey(home wordpress.Site) store.Key { return home.Options().Key(markerName) }

func markerMutex(home wordpress.Site) store.Key {
	return record.Lock.Key(home.Options(), record.Hash("marker"))
}

// MarkerNames are the rows that show which table holds the marker: the marker,
// and the copy that quarantine leaves of it.
func MarkerNames() []string {
	return []string{markerName, record.QuarantineKey(store.Key{Name: markerName}).Name}
}

// Marked returns the layout recorded in the database, or "" before the first start.
func Marked(ctx context.Context, st *store.Store, home wordpress.Site) (name string, err error) {
	key := markerKey(home)
	err = st.View(ctx, []store.Key{key}, func(tx *store.Tx) error {
		m, err := record.Get[marker](tx, key)
		if m != nil {
			name = m.Layout
		}
		return err
	})
	return name, err
}

// Mark changes the recorded layout to name if it is from, where "" is none. It
// returns the layout that is then recorded.
func Mark(ctx context.Context, st *store.Store, home wordpress.Site, from, name string) (marked string, err error) {
	key := markerKey(home)
	mutex := markerMutex(home)
	err = st.Update(ctx, []store.Key{mutex}, []store.Key{key}, func(tx *store.Tx) error {
		m, err := record.Get[marker](tx, key)
		if marked = ""; m != nil {
			marked = m.Layout
		}
		if err != nil || marked != from {
			return err
		}
		marked = name
		tx.DeleteMutex(mutex)
		return record.Put(tx, key, marker{Layout: name})
	})
	return marked, err
}

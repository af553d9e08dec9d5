package layout

import (
	"context"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// A Marker is the row that records a database's layout. Its format version keeps
// a replica of an earlier format from starting.
type Marker struct {
	record.Base
	Layout string `json:"layout"`
	// Indexed says that a walk has given every session of the rows layout its entry in
	// the index of work.
	Indexed bool `json:"indexed,omitzero"`
	// Import names the latest import to have begun, until it ends.
	Import string `json:"import,omitzero"`
}

// Valid implements [record.Shape].
func (m Marker) Valid() bool { return m.Layout == RowsName || m.Layout == AgentsAPIName }

const markerName = store.Prefix + "marker"

// MarkerKey names the marker, which is on an installation's home site.
func MarkerKey(home wordpress.Site) store.Key { return home.Options().Key(markerName) }

// MarkerMutex guards the marker.
func MarkerMutex(home wordpress.Site) store.Key {
	return record.Lock.Key(home.Options(), record.Hash("marker"))
}

// MarkerNames are the rows that show which table holds the marker: the marker,
// and the copy that quarantine leaves of it.
func MarkerNames() []string {
	return []string{markerName, record.QuarantineKey(store.Key{Name: markerName}).Name}
}

// ReadMarker returns the marker, which is zero before the first start.
func ReadMarker(ctx context.Context, st *store.Store, home wordpress.Site) (Marker, error) {
	return record.ReadOrZero[Marker](ctx, st, MarkerKey(home))
}

// UpdateMarker writes the marker as change leaves it, in the current format, and returns it.
func UpdateMarker(ctx context.Context, st *store.Store, home wordpress.Site, change func(*Marker) error) (marker Marker, err error) {
	key, mutex := MarkerKey(home), MarkerMutex(home)
	err = st.Update(ctx, []store.Key{mutex}, []store.Key{key}, func(tx *store.Tx) (err error) {
		marker, err = record.GetOrZero[Marker](tx, key)
		if err != nil {
			return err
		}
		if err := change(&marker); err != nil {
			return err
		}
		tx.DeleteMutex(mutex)
		return record.Put(tx, key, marker)
	})
	return marker, err
}

// CheckMarker fails with [store.ErrCorrupt] if the row is a marker that does not decode.
func CheckMarker(row store.Row) (err error) {
	if row.Key.Name == markerName {
		_, err = record.Decode[Marker](row.Key, row.Value)
	}
	return err
}

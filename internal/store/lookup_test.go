package store_test

import (
	"testing"

	"github.com/runctl/runctl/internal/store"
)

// together runs one batch of two calls, under lockA and lockB, with rowA and rowB fetched ahead.
func (r replica) together(onA, onB change) {
	r.f.Helper()
	release := r.gather()
	a := r.enqueue(r.f.Context(), []store.Key{lockA}, []store.Key{rowA}, onA)
	b := r.enqueue(r.f.Context(), []store.Key{lockB}, []store.Key{rowB}, onB)
	release()
	r.f.ok(<-a)
	r.f.ok(<-b)
}

// knowingIDs returns a replica that has seen the ids of two mutexes and two rows, which hold "1".
func (f *fixture) knowingIDs() replica {
	r := f.open()
	f.set(rowA, "")
	f.set(rowB, "")
	r.together(add(rowA, "1"), add(rowB, "1"))
	return r
}

// giveID gives a row's id to a row of another name, as a restored table may.
func (f *fixture) giveID(from, to store.Key) {
	value := f.value(from)
	f.db.MustExec("UPDATE wp_options SET option_name=? WHERE option_name=?", to.Name, from.Name)
	f.set(from, value)
}

func TestARowIsFoundAfterItsIDHasChanged(t *testing.T) {
	servers(t, func(f *fixture) {
		r, stranger := f.knowingIDs(), options.Key("runctl_row_stranger")
		f.giveID(rowA, stranger)
		f.set(rowA, "new")
		f.db.MustExec("DELETE FROM wp_options WHERE option_name=?", rowB.Name)

		// A write of rowA would meet the unique key, and be put right by a retry.
		copyA := func(tx *store.Tx) error {
			value, _, _ := tx.Get(rowA)
			return tx.Put(rowC, store.Text(value))
		}
		r.together(copyA, add(rowB, "2"))
		f.holds(rowC, "new")
		f.holds(rowB, "2")
		f.holds(stranger, "1")
	})
}

func TestAMutexIsTakenAfterItsIDHasChanged(t *testing.T) {
	servers(t, func(f *fixture) {
		r, stranger := f.knowingIDs(), options.Key("runctl_lock_stranger")
		f.giveID(lockA, stranger)

		r.together(add(rowA, "2"), add(rowB, "2"))
		f.holds(rowA, "12")
		f.holds(rowB, "12")
		f.holds(lockA, free)
		f.holds(stranger, free)
	})
}

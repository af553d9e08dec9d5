package lease

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// Lead runs work unless another replica leads the same election, and reports
// whether it did. work's context ends if leadership is lost. Elections have a
// namespace of their own, and leave no row behind. A dead leader keeps others from
// being elected for termSeconds.
func (s *Service) Lead(ctx context.Context, t store.Table, election string, termSeconds int, work func(context.Context) error) (led bool, err error) {
	hash := record.Hash("duty", election) // part of the stored name
	p := leaseRows{row: Kind.Key(t, hash), mutex: record.Lock.Key(t, hash)}
	token := record.NewID("")
	// hold takes or renews the leader's lease or, for a term of 0, gives it up.
	hold := func(ctx context.Context, term int) error {
		return s.store.Update(ctx, []store.Key{p.mutex}, []store.Key{p.row}, func(tx *store.Tx) error {
			fields, err := p.read(tx)
			if err != nil {
				return err
			}
			if fields.status(tx.Now(), termSeconds) == Held && !fields.grantedTo(token) {
				return ErrLost
			}
			tx.DeleteMutex(p.mutex)
			if term == 0 {
				return tx.Delete(p.row)
			}
			return tx.Put(p.row, newPayload(token, election, tx.Now(), term).encode())
		})
	}
	if err := hold(ctx, termSeconds); errors.Is(err, ErrLost) {
		return false, nil
	} else if err != nil {
		return false, err
	}

	term, end := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		defer end()
		for {
			select {
			case <-term.Done():
				return
			case <-time.After(time.Duration(termSeconds) * time.Second / 3):
				if hold(term, termSeconds) != nil {
					return
				}
			}
		}
	})
	err = work(term)
	end()
	renewer.Wait()
	return true, errors.Join(err, hold(context.WithoutCancel(ctx), 0))
}

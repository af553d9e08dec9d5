package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/store"
)

// The limits on a request for slots.
const (
	MaxSlots  = 1000
	MaxScopes = 16
	// MaxPool leaves room in a lease's name for the scope's hash and the number.
	MaxPool = 255 - len("0123456789abcdef0123456789abcdef_1000")
)

// A Scope is a number of slots that callers share.
type Scope struct {
	Name  string
	Limit int
}

// A FullError is [ErrFull], with the scope and how many of its slots are held.
type FullError struct {
	Scope      Scope
	Active     int
	NextExpiry time.Time
}

func (e *FullError) Error() string { return fmt.Sprintf("%v: its limit is %d", ErrFull, e.Scope.Limit) }
func (e *FullError) Unwrap() error { return ErrFull }

// AcquireSlots takes the lowest free slot of every scope, or none, and
// otherwise waits as asked, then fails with a [*FullError]. Each slot is then an
// ordinary lease. A token keeps any slot that it already holds.
func (s *Service) AcquireSlots(ctx context.Context, t store.Table, pool string, scopes []Scope, req Request) (Grant, error) {
	if len(scopes) == 0 || slices.ContainsFunc(scopes, func(s Scope) bool { return s.Limit < 1 }) {
		return Grant{}, fmt.Errorf("%w: scopes must list a scope, and each limit must be at least 1", ErrInvalid)
	}
	slots := make([][]leaseRows, len(scopes))
	var mutexes, rows []store.Key
	for i, scope := range scopes {
		for n := 1; n <= scope.Limit; n++ {
			p := rowsOf(t, SlotName(pool, scope.Name, n))
			slots[i] = append(slots[i], p)
			rows = append(rows, p.row)
		}
		if slices.Contains(mutexes, slots[i][0].mutex) {
			return Grant{}, fmt.Errorf("%w: scopes names a scope twice", ErrInvalid)
		}
		mutexes = append(mutexes, slots[i][0].mutex)
	}
	slices.SortFunc(mutexes, func(a, b store.Key) int { return strings.Compare(a.Name, b.Name) })

	return s.acquireOrWait(ctx, req, mutexes, rows, func(tx *store.Tx, req Request) (out Grant, err error) {
		for i, scope := range scopes {
			n, fields, err := pickSlot(tx, scope, slots[i], req)
			if err != nil {
				return Grant{}, err
			}
			l, isNew, err := s.grantUnlessHeld(tx, slots[i][n], fields, req)
			if err != nil {
				return Grant{}, err
			}
			out.New = out.New || isNew
			out.Leases = append(out.Leases, l)
			out.Slots = append(out.Slots, n+1)
		}
		return out, nil
	})
}

// pickSlot returns the index and contents of the slot that the token holds, or
// else of the first that is not held. A corrupt slot matters only if there is
// no other.
func pickSlot(tx *store.Tx, scope Scope, slots []leaseRows, req Request) (pick int, picked payload, err error) {
	pick = -1
	full := &FullError{Scope: scope}
	var corrupt error
	for i, p := range slots {
		switch fields, err := p.read(tx); {
		case errors.Is(err, store.ErrCorrupt):
			corrupt = err
		case err != nil:
			return 0, nil, err
		case fields.status(tx.Now(), req.TTLSeconds) != Held:
			if pick < 0 {
				pick, picked = i, fields
			}
		case fields.grantedTo(req.Token):
			return i, fields, nil
		default:
			full.Active++
			if at := fields.expiresAt(req.TTLSeconds); full.Active == 1 || at.Before(full.NextExpiry) {
				full.NextExpiry = at
			}
		}
	}
	switch {
	case pick >= 0:
		return pick, picked, nil
	case corrupt != nil:
		return 0, nil, corrupt
	}
	return 0, nil, full
}

// Package lease gives named locks with an expiry, numbered slots, and values
// that only a lease's holder can change.
//
// A lease is one row in the format of Data Machine's option leases, and under
// Data Machine's own names it is the same row. PHP takes no mutex for it, so a
// missing lease is taken by a plain INSERT, and every other write is
// conditional on the bytes that were read. The database's clock decides expiry,
// in whole seconds.
//
// Each grant has a fence, a number that grows strictly for its name. A holder
// can be paused past its expiry without knowing, so what it guards should
// refuse a lower fence than it has seen.
package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
)

// The refusals.
var (
	ErrHeld         = errors.New("another holds the lease")
	ErrFull         = errors.New("every slot of a scope is held")
	ErrLost         = errors.New("the lease has expired, or is not this token's")
	ErrValueChanged = errors.New("the value is not the expected one")
	ErrInvalid      = errors.New("the request cannot be met")
)

// A HeldError is [ErrHeld], with the holder and the expiry. It never has the token.
type HeldError struct{ Lease Lease }

func (e *HeldError) Error() string {
	return fmt.Sprintf("%v until %s", ErrHeld, e.Lease.ExpiresAt.Format(time.RFC3339))
}

func (e *HeldError) Unwrap() error { return ErrHeld }

// A Service keeps leases in the options table that each call names.
type Service struct {
	store   *store.Store
	hub     *watch.Hub
	queues  waitQueues
	grants  *prometheus.CounterVec
	waiters prometheus.Gauge
}

// New returns a Service.
func New(st *store.Store, hub *watch.Hub, reg prometheus.Registerer) *Service {
	add := promauto.With(reg)
	s := &Service{
		store: st,
		hub:   hub,
		grants: add.NewCounterVec(prometheus.CounterOpts{
			Name: "runctl_lease_grants_total", Help: "Leases and slots granted, by what they were before: unlocked or stale.",
		}, []string{"from"}),
		waiters: add.NewGauge(prometheus.GaugeOpts{Name: "runctl_lease_waiters", Help: "Calls that wait for a lease or for slots."}),
	}
	s.grants.WithLabelValues(string(Unlocked))
	s.grants.WithLabelValues(string(Stale))
	return s
}

// A Request asks for a lease, or for slots.
type Request struct {
	// Token is generated if it is empty.
	Token      string
	Holder     string
	TTLSeconds int
	Metadata   jsontext.Value
	Wait       time.Duration
}

// A Grant is a caller's hold on one lease, or on one slot of each scope.
type Grant struct {
	Token  string
	Leases []Lease
	// Slots has each lease's number, if they are slots.
	Slots []int
	// New is false for a retry by the holder.
	New bool
}

// Acquire takes a lease that is free or stale, and otherwise waits for it as
// asked, then fails with a [*HeldError]. The holder's own retry succeeds, and
// does not extend the lease.
func (s *Service) Acquire(ctx context.Context, t store.Table, name string, req Request) (Grant, error) {
	p := rowsOf(t, name)
	return s.acquireOrWait(ctx, req, []store.Key{p.mutex}, p.keys(), func(tx *store.Tx, req Request) (Grant, error) {
		fields, err := p.read(tx)
		if err != nil {
			return Grant{}, err
		}
		l, isNew, err := s.grantUnlessHeld(tx, p, fields, req)
		if err == nil && !isNew && !fields.grantedTo(req.Token) {
			err = &HeldError{l}
		}
		return Grant{Leases: []Lease{l}, New: isNew}, err
	})
}

// grantUnlessHeld grants a free or stale lease, and only describes a held one.
func (s *Service) grantUnlessHeld(tx *store.Tx, p leaseRows, fields payload, req Request) (l Lease, isNew bool, err error) {
	was := fields.status(tx.Now(), req.TTLSeconds)
	if was == Held {
		l, err = p.describe(tx, fields, req.TTLSeconds)
		return l, false, err
	}
	tx.AfterCommit(s.grants.WithLabelValues(string(was)).Inc)
	l, err = p.grant(tx, req)
	return l, true, err
}

// Refresh makes a lease that token holds last at least ttl seconds from now.
func (s *Service) Refresh(ctx context.Context, t store.Table, name, token string, ttl int) (out Lease, err error) {
	p := rowsOf(t, name)
	err = s.store.Update(ctx, []store.Key{p.mutex}, p.keys(), func(tx *store.Tx) error {
		fields, err := p.readHeld(tx, token)
		if err != nil {
			return err
		}
		fields = fields.refreshed(tx.Now(), ttl).inCharset(tx.Charset())
		out, err = p.describe(tx, fields, ttl)
		if err != nil {
			return err
		}
		return tx.PutIfUnchanged(p.row, fields.encode())
	})
	return out, err
}

// Release frees a lease that was granted to token. It succeeds if nobody holds
// the lease, and fails with [ErrLost] if another does.
func (s *Service) Release(ctx context.Context, t store.Table, name, token string) error {
	p := rowsOf(t, name)
	return s.store.Update(ctx, []store.Key{p.mutex}, p.keys(), func(tx *store.Tx) error {
		fields, err := p.read(tx)
		switch {
		case err != nil:
			return err
		case fields.grantedTo(token):
			return p.release(tx)
		case fields.status(tx.Now(), defaultTTL(name)) == Held:
			return ErrLost
		}
		return nil
	})
}

// ReleaseGrant frees the grant that has the fence, for an operator who lacks its token.
// Like [Service.Release], it fails only if another holds the lease.
func (s *Service) ReleaseGrant(ctx context.Context, t store.Table, name string, fence int64) error {
	p := rowsOf(t, name)
	return s.store.Update(ctx, []store.Key{p.mutex}, p.keys(), func(tx *store.Tx) error {
		fields, err := p.read(tx)
		if err != nil {
			return err
		}
		switch l, err := p.describe(tx, fields, defaultTTL(name)); {
		case err != nil:
			return err
		case l.Fence == fence:
			return p.release(tx)
		case l.Status == Held:
			return ErrLost
		}
		return nil
	})
}

// release deletes the row, since PHP cannot take an empty one.
func (p leaseRows) release(tx *store.Tx) error {
	if err := tx.DeleteIfUnchanged(p.row); err != nil {
		return err
	}
	fence, err := record.Get[fenceRow](tx, p.fence)
	if errors.Is(err, store.ErrCorrupt) { // a corrupt fence row must not block the release
		return nil
	}
	if fence == nil || fence.Metadata == nil {
		return err
	}
	fence.Metadata = nil
	return record.Put(tx, p.fence, *fence)
}

// Get returns the state of a lease.
func (s *Service) Get(ctx context.Context, t store.Table, name string) (out Lease, err error) {
	p := rowsOf(t, name)
	err = s.store.View(ctx, p.keys(), func(tx *store.Tx) error {
		fields, err := p.read(tx)
		if err == nil {
			out, err = p.describe(tx, fields, defaultTTL(name))
		}
		return err
	})
	return out, err
}

package control

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Sweep applies the expired deadlines of the sessions at home on a site, repairs their
// entries in the index, forgets what has been idle since the cutoff, and deletes the
// rows left behind.
func (s *Service) Sweep(ctx context.Context, site wordpress.Site, pass *record.Pass) error {
	err := s.walk(ctx, site, pass, func(ses *openSession) error {
		if ses.ExpireFailed(pass.Cutoff); !ses.IdleSince(pass.Cutoff) {
			return nil
		}
		waiting, err := ses.stored.Expirable()
		ses.Expire(waiting)
		return err
	})
	if err == nil && s.Index != nil && s.Index.Table == pass.Table {
		err = s.sweepIndex(ctx, pass)
	}
	if err != nil {
		return err
	}
	return s.Layout.Collect(ctx, site, pass)
}

// walk applies a rule to the sessions at home on a site that have work, a deadline that
// has passed, or anything older than the pass's cutoff.
func (s *Service) walk(ctx context.Context, site wordpress.Site, pass *record.Pass, rule func(*openSession) error) error {
	return s.Layout.Walk(ctx, site, pass, func(refs []layout.Ref) error {
		states, now, err := s.readStates(ctx, refs)
		if err != nil {
			return err
		}
		var ops []op
		for i, state := range states {
			if state == nil {
				continue
			}
			op := op{ref: refs[i], readOnly: true}
			if s.Index != nil && state.Phase() != chat.Idle {
				// A site that is not in use has no entries. A workspace's lead to [Service.reindex].
				_, err := s.Install.Site(ctx, cmp.Or(state.Site, site.ID))
				if op.reindex = err == nil || op.ref.Scope.Workspace != ""; err != nil && !errors.Is(err, wordpress.ErrNoSite) {
					return err
				}
			}
			if op.reindex || state.Overdue(now) || state.IdleSince(pass.Cutoff) || state.FailedBefore(pass.Cutoff) {
				ops = append(ops, op)
			}
		}
		return record.Each(pass, ops, func(op op) error { return applyOnly(ctx, s, op, rule) })
	})
}

// sweepIndex deletes the entries that no head records, and the receipts of old takes.
func (s *Service) sweepIndex(ctx context.Context, pass *record.Pass) error {
	err := s.Index.Walk(ctx, func(entries []due.Entry) error {
		return record.Each(pass, entries, func(entry due.Entry) error {
			row, err := s.Index.Row(ctx, entry)
			if row == nil {
				return err
			}
			return s.reindex(ctx, entry, *row, 0)
		})
	})
	if err != nil {
		return err
	}
	sites, err := s.Install.Sites(ctx)
	if err != nil {
		return err
	}
	return s.Index.CollectReceipts(ctx, pass, func(tx *store.Tx, r *due.Receipt) (erased bool, err error) {
		i := slices.IndexFunc(sites, func(site wordpress.Site) bool { return site.ID == r.Home })
		if i < 0 {
			return true, nil
		}
		scope := layout.Scope{Home: sites[i], Workspace: r.Session.Workspace}
		stored, err := s.Layout.Open(tx, layout.Ref{Scope: scope, Session: r.Session.Session, Owner: r.Session.Owner})
		if err != nil {
			return false, err
		}
		job, err := stored.Run(r.RunID)
		return !stored.State().Has(job), err
	})
}

// BuildIndex gives an entry to each session that format 1 or an import has left without
// one, and then says so in the marker. It deletes nothing.
func (s *Service) BuildIndex(ctx context.Context) error {
	sites, err := s.Install.Sites(ctx)
	for _, site := range sites {
		err = cmp.Or(err, s.walk(ctx, site, &record.Pass{Store: s.Store, Table: site.Options()}, doNothing))
	}
	if err != nil {
		return err
	}
	_, err = layout.UpdateMarker(ctx, s.Store, s.Install.Home(), func(marker *layout.Marker) error {
		marker.Indexed = true
		return nil
	})
	return err
}

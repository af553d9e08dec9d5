package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/wordpress"
)

// RepairIndex gives the sessions at home on a site the entries that they lack. On the index's
// own site, it also deletes the entries that no head records.
func (s *Service) RepairIndex(ctx context.Context, pass layout.Pass) error {
	if err := s.indexSessions(ctx, pass); err != nil || pass.Table != s.Index.Table {
		return err
	}
	return s.Index.Walk(ctx, func(entries []due.Entry) error {
		return record.Each(pass.Pass, entries, func(entry due.Entry) error {
			row, err := s.Index.Row(ctx, entry)
			if row == nil {
				return err
			}
			return s.reindex(ctx, entry, *row)
		})
	})
}

func (s *Service) indexSessions(ctx context.Context, pass layout.Pass) error {
	hasWork := func(state *chat.State, _ time.Time) bool { return state.Phase() != chat.Idle }
	return s.Walk(ctx, pass, hasWork, func(ref layout.Ref) error {
		// A site that is not in use has no entries. A workspace's lead to [Service.reindex].
		_, err := s.Install.Site(ctx, pass.Site.ID)
		switch gone := errors.Is(err, wordpress.ErrNoSite); {
		case gone && ref.Scope.Workspace == "":
			return nil
		case err != nil && !gone:
			return err
		}
		return s.repair(ctx, control.Op{Ref: ref}, "")
	})
}

// BuildIndex gives an entry to each session that format 1 or an import has left without
// one, and then says so in the marker. It tries until it has, or ctx ends.
func (s *Service) BuildIndex(ctx context.Context) {
	for {
		err := s.buildIndex(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		s.Log.Error().Err(err).Msg("could not index the waiting messages, and will try again")
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Second):
		}
	}
}

func (s *Service) buildIndex(ctx context.Context) error {
	sites, err := s.Install.Sites(ctx)
	if err != nil {
		return err
	}
	var failures []error // the other sites are still indexed
	for _, site := range sites {
		failures = append(failures, s.indexSessions(ctx, layout.Pass{Pass: &record.Pass{Store: s.Store, Table: site.Options()}, Site: site}))
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	_, err = layout.UpdateMarker(ctx, s.Store, s.Install.Home(), func(marker *layout.Marker) error {
		marker.Indexed = true
		return nil
	})
	return err
}

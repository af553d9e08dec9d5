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
	"github.com/runctl/runctl/internal/store"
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

// reindex makes an entry and its session agree. A workspace's messages from a site that is
// no longer in use fail, or those from other sites would wait behind them.
func (s *Service) reindex(ctx context.Context, entry due.Entry, row due.Row) error {
	site, err := s.Install.Site(ctx, entry.Site)
	switch gone := errors.Is(err, wordpress.ErrNoSite); {
	case gone && row.Workspace == "":
		return s.Index.Drop(ctx, entry)
	case gone:
		now, err := s.Store.Now(ctx)
		if err != nil {
			return err
		}
		return s.disown(ctx, RefOf(s.Install.Home(), row), entry, now)
	case err != nil:
		return err
	}
	return s.repair(ctx, control.Op{Ref: RefOf(site, row)}.Fetching(s.Index.Key(entry)), entry.Name)
}

// repair applies a session's deadlines, and makes its entry right. found led to the session, if any did.
func (s *Service) repair(ctx context.Context, op control.Op, found string) error {
	_, err := control.View(ctx, s.Sessions, op, func(ses *Session) (struct{}, error) { return struct{}{}, ses.Stored.Reindex(found) })
	return err
}

// RefOf names the owner state of an entry of that site.
func RefOf(site wordpress.Site, row due.Row) layout.Ref {
	if row.Workspace != "" {
		site = site.Home()
	}
	return layout.Ref{Scope: layout.Scope{Home: site, Workspace: row.Workspace}, Session: row.Session, Owner: row.Owner}
}

// rowOf returns an entry's row, or nil if that is gone or corrupt.
func (s *Service) rowOf(ctx context.Context, entry due.Entry) (*due.Row, error) {
	row, err := s.Index.Row(ctx, entry)
	switch {
	case errors.Is(err, store.ErrCorrupt):
		s.corrupt.Add(entry.Name, struct{}{})
		s.Log.Error().Err(err).Msg("skipping an entry of the index")
		return nil, nil
	case row == nil && err == nil:
		s.gone.Add(entry.Name, struct{}{})
	}
	return row, err
}

func (s *Service) unusable(entry due.Entry) bool {
	return s.gone.Contains(entry.Name) || s.corrupt.Contains(entry.Name)
}

// postpone moves the entry of a session that has failed with cause to a later time, so that
// it holds up no other session, and no permit.
func (s *Service) postpone(ctx context.Context, entry due.Entry, row due.Row, cause error) (due.Entry, error) {
	later, err := s.Index.Postpone(ctx, entry)
	if err != nil {
		return entry, err
	}
	s.gone.Add(entry.Name, struct{}{})
	s.metrics.postponed.Inc()
	s.Log.Warn().Err(cause).Int64("site", entry.Site).Str("session_id", row.Session).Msg("postponed a session")
	return later, nil
}

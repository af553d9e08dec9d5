package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

const (
	// explainBatch bounds the runs and messages that are in memory at once.
	explainBatch = 25
	// namesTime is how long a page waits for the source to name owners.
	namesTime = 300 * time.Millisecond
)

// A Listed session is one owner's state, where it is, and what it waits for.
type Listed struct {
	*chat.State
	chat.Diagnosis
	// Run is the one that the diagnosis is about, without its metadata. It may be nil.
	Run *run.Run

	ref layout.Ref
}

// SiteID returns the site that a call on the session must name.
func (l Listed) SiteID() int64 { return cmp.Or(l.Site, l.ref.Scope.Home.ID) }

// InWorkspace reports whether the session is in a workspace, whose name may not be known.
func (l Listed) InWorkspace() bool { return l.ref.Scope.Workspace != "" }

// explain gives each session its diagnosis, and the names that its state lacks.
func (s *Service) explain(ctx context.Context, c control.Caller, page []Listed) error {
	if len(page) == 0 {
		return nil
	}
	wakesOf, err := s.work.wakes(ctx)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(page, explainBatch) {
		var rows []store.Key
		for _, l := range batch {
			rows = append(rows, s.Layout.SessionRows(l.ref)...)
			rows = append(rows, s.Layout.RunRow(l.ref.Scope, l.Subject()))
		}
		err := s.Store.View(ctx, rows, func(tx *store.Tx) error {
			for i, l := range batch {
				evidence := chat.Evidence{Now: tx.Now(), Wakes: wakesOf(l.Site)}
				if err := s.gather(tx, l, &evidence); errors.Is(err, store.ErrCorrupt) {
					evidence.Corrupt = err
				} else if err != nil {
					return err
				}
				batch[i].Diagnosis, batch[i].Run = l.Diagnose(evidence), evidence.Run
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	s.findNames(ctx, c, page)
	return nil
}

// gather reads what a take, or the session's deadline, would read next.
func (s *Service) gather(tx *store.Tx, l Listed, evidence *chat.Evidence) error {
	stored, err := s.Layout.Open(tx, l.ref)
	if err != nil {
		return err
	}
	r, err := stored.Run(l.Subject())
	if err != nil {
		return err
	}
	if l.Has(r) {
		r.Metadata = nil
		evidence.Run = r
	}
	return s.work.gather(tx, l.ref, evidence)
}

// findNames fills in the owner and workspace of states that have only fingerprints, as
// those of PHP's runs do: from the caller, and else from the source.
func (s *Service) findNames(ctx context.Context, c control.Caller, page []Listed) {
	ctx, cancel := context.WithTimeout(ctx, namesTime)
	defer cancel()
	var lookups sync.WaitGroup
	for _, l := range page {
		l.learnNames(c.Owner, c.Workspace)
		if l.Cause != chat.CauseIdle && ((l.Owner != "" && l.Label == "") || (l.InWorkspace() && l.Workspace == "")) {
			lookups.Go(func() { l.learnNames(s.Authority.Names(ctx, l.ref.Scope.Home, l.SessionID)) })
		}
	}
	lookups.Wait()
}

func (l Listed) learnNames(owner session.Owner, workspace session.Workspace) {
	if owner.Fingerprint() == l.Owner {
		l.Label = owner.String()
	}
	if workspace.Fingerprint() == l.ref.Scope.Workspace {
		l.Workspace = workspace.String()
	}
}

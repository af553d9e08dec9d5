package migrate

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// An inventory is what there is to import.
type inventory struct {
	// scopes are those of the agents-api layout that have a state row or a head.
	scopes   []layout.Scope
	digests  map[layout.Scope][sha256.Size]byte // of the state rows
	heads    map[layout.Scope][]layout.Ref
	problems []string
}

func (im *importer) takeInventory(ctx context.Context) (*inventory, error) {
	found := &inventory{digests: map[layout.Scope][sha256.Size]byte{}, heads: map[layout.Scope][]layout.Ref{}}
	note := func(scope layout.Scope) {
		if _, stored := found.digests[scope]; !stored && found.heads[scope] == nil {
			found.scopes = append(found.scopes, scope)
		}
	}
	for _, site := range im.sites {
		err := agentsapi.WalkStates(ctx, im.store, site, func(scope layout.Scope, row store.Row) error {
			note(scope)
			found.digests[scope] = sha256.Sum256([]byte(row.Value))
			return nil
		})
		if err != nil {
			return nil, err
		}
		err = im.store.Walk(ctx, site.Options(), head.Kind.Prefix(), func(page []store.Row) error {
			refs, corrupt := head.Refs(site, page)
			for _, ref := range refs {
				note(ref.Scope)
				found.heads[ref.Scope] = append(found.heads[ref.Scope], ref)
			}
			for _, err := range corrupt {
				found.problems = append(found.problems, err.Error())
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// eachPlan works out the rows of one destination at a time. Workspace site:<id>
// and that site's own state have the same one.
func (im *importer) eachPlan(ctx context.Context, found *inventory, use func(*plan) error) error {
	merged := map[layout.Scope]layout.Scope{}
	for _, site := range im.sites {
		merged[layout.Scope{Home: site.Home(), Workspace: session.SiteWorkspace(site).Fingerprint()}] = layout.Scope{Home: site}
	}
	var destinations []layout.Scope
	sources := map[layout.Scope][]layout.Scope{}
	for _, from := range found.scopes {
		to, moves := merged[from]
		if !moves {
			to = from
		}
		if sources[to] == nil {
			destinations = append(destinations, to)
		}
		if moves {
			sources[to] = append(sources[to], from)
		} else { // it has the first claim on a run's id
			sources[to] = slices.Insert(sources[to], 0, from)
		}
	}
	for _, to := range destinations {
		p, err := im.plan(ctx, to, sources[to], found.heads)
		if err == nil {
			err = use(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

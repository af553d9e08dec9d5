// Package inspect lists sessions, and says what each waits for. The server decides the
// cause, so that runctl why and the page in wp-admin cannot disagree.
package inspect

import (
	"context"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
)

// A Service lists the sessions of either layout.
type Service struct {
	*control.Service
	work work
}

// work is what a listing can learn from jobs.
type work interface {
	// pager returns nil if the index cannot answer the query.
	pager(context.Context, layout.Search, Query) (pager, error)
	// wakes returns how each site's wakes are doing.
	wakes(context.Context) (func(site int64) chat.Wakes, error)
	// gather adds to the evidence what a take would read next.
	gather(*store.Tx, layout.Ref, *chat.Evidence) error
}

// New returns the Service of a layout that has no jobs.
func New(sessions *control.Service) *Service { return &Service{Service: sessions, work: noJobs{}} }

type noJobs struct{}

func (noJobs) pager(context.Context, layout.Search, Query) (pager, error) { return nil, nil }
func (noJobs) gather(*store.Tx, layout.Ref, *chat.Evidence) error         { return nil }

func (noJobs) wakes(context.Context) (func(int64) chat.Wakes, error) {
	return func(int64) chat.Wakes { return chat.Wakes{} }, nil
}

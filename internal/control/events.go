package control

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
)

const (
	// A page ends early once it has maxPageBytes. Events are fetched a chunk at
	// a time, so that large ones are not fetched only to be left out.
	maxPageBytes = 1 << 20
	eventChunk   = 32
)

// A ReportRequest is a worker's event.
type ReportRequest struct {
	Token    string         `json:"token"`
	Type     string         `json:"type"`
	Message  string         `json:"message,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
}

// Report appends a worker's event to its run, and renews the run's deadline.
func (s *Service) Report(ctx context.Context, c Caller, key, id string, req ReportRequest) (out run.Event, err error) {
	a, err := newAttempt(c, key, "report", id, req)
	if err != nil {
		return out, err
	}
	err = s.atRun(ctx, c, id, func(t layout.Target) error {
		t.Replay = a.key
		return s.change(ctx, t, withRun(c, id, func(ses *layout.Session, r *run.Run) error {
			out = run.Event{}
			return s.once(ses, a, &out, func() (err error) {
				if err := r.CheckWorker(req.Token); err != nil {
					return err
				}
				event := run.Event{Type: req.Type, Message: req.Message, Metadata: req.Metadata}
				if out, err = r.Report(ses.Now(), event, s.retention); err != nil {
					return err
				}
				return s.saveAlive(ses, r, []run.Event{out})
			})
		}))
	})
	return out, err
}

// A Page is some of a run's events, in order.
type Page struct {
	Events []run.Event
	// Next is the position at which the following page starts.
	Next int
	// More says that the following page has events already.
	More bool
	// Final says that it never will.
	Final bool
}

// Events returns up to limit events from a position on. If there are none yet
// but some may come, it waits up to wait.
func (s *Service) Events(ctx context.Context, c Caller, id string, from, limit int, wait time.Duration) (page Page, err error) {
	b := &bulkRead{s: s, c: c}
	err = s.awaitRun(ctx, c, id, wait, b.read, func(ses *layout.Session, r *run.Run, _ bool) (met bool, err error) {
		page, err = b.page(ses, r, from, limit)
		return page.Next > from || page.Final, err
	})
	return page, err
}

func (b *bulkRead) page(ses *layout.Session, r *run.Run, from, limit int) (Page, error) {
	page := Page{Next: from}
	b.kept = 0
	for end := min(from+limit, r.Events); page.Next < end && b.kept < maxPageBytes; {
		to := min(page.Next+eventChunk, end)
		if err := b.reserve(b.kept + (to-page.Next)*run.MaxEventBytes); err != nil {
			return page, err
		}
		events, err := ses.Events(r, page.Next, to)
		if err != nil {
			return page, err
		}
		for _, e := range events {
			b.kept += e.Size()
		}
		page.Events, page.Next = append(page.Events, events...), to
	}
	page.More = page.Next < r.Events
	page.Final = !page.More && r.Status.Terminal()
	return page, nil
}

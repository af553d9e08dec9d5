package control

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

const (
	// A page ends early once it has maxPageBytes. Events are fetched a few at
	// a time, so that large ones are not fetched only to be left out.
	maxPageBytes  = 1 << 20
	eventsPerRead = 32
)

// A ReportRequest is a worker's event.
type ReportRequest struct {
	Token    string         `json:"token"`
	Type     string         `json:"type"`
	Message  string         `json:"message,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
	// Writer and Seq number the event, if Writer is set.
	Writer string `json:"writer,omitzero"`
	Seq    int    `json:"seq,omitzero"`
}

// Reported is a worker's event, as it is stored.
type Reported struct {
	run.Event
	// RunStatus tells the worker of a cancel.
	RunStatus run.Status `json:"run_status,omitzero"`
	// Repeated says that the number had been stored. The event is then the writer's latest.
	Repeated bool `json:"repeated,omitzero"`
}

// Report appends a worker's event to its run, and renews the run's deadline.
func (s *Service) Report(ctx context.Context, c Caller, key, id string, req ReportRequest) (Reported, error) {
	op := s.onRun(c, id)
	op.replay = newReplayKey(c, key, "report", id, req)
	var seq run.Sequence
	if req.Writer != "" {
		seq = run.Sequence{Writer: record.Hash(req.Writer)[:16], Number: req.Seq}
	}
	return applyToRun(ctx, s, op, func(ses *openSession, r *run.Run) (Reported, error) {
		event, writer, err := ses.AppendEvent(r, req.Token, run.Event{Type: req.Type, Message: req.Message, Metadata: req.Metadata}, seq)
		if writer == nil {
			return Reported{Event: event, RunStatus: r.Status}, err
		}
		event.Position = writer.Position
		latest, err := ses.stored.Events(r, writer.Position, writer.Position+1)
		return Reported{append(latest, event)[0], r.Status, true}, err
	})
}

// A Page is some of a run's events, in order.
type Page struct {
	Progress
	Events []run.Event
	// Next is the position at which the following page starts.
	Next int
}

// Events returns up to limit events from a position on. If there are none yet
// but some may come, it waits up to timeout.
func (s *Service) Events(ctx context.Context, c Caller, id string, from, limit int, timeout time.Duration) (Page, error) {
	op := s.onRun(c, id)
	op.readOnly = true
	hasNews := func(r *run.Run) bool { return r.Events > from || r.Status.Terminal() }
	w := wait{timeout, func(u update) bool { return hasNews(u.tail.run) }}
	return awaitRun(ctx, s, op, w, func(ses *openSession, r *run.Run, timeUp bool) (Page, error) {
		if !hasNews(r) && !timeUp {
			return Page{}, errNotYet
		}
		return c.readPage(ses, r, from, limit)
	})
}

func (c Caller) readPage(ses *openSession, r *run.Run, from, limit int) (Page, error) {
	page, size := Page{Next: from}, 0
	for end := min(from+limit, r.Events); page.Next < end && size < maxPageBytes; {
		to := min(page.Next+eventsPerRead, end)
		events, err := ses.stored.Events(r, page.Next, to)
		size += run.SizeOf(events)
		if err := cmp.Or(err, c.ReserveReply(size)); err != nil {
			return page, err
		}
		page.Events, page.Next = append(page.Events, events...), to
	}
	page.More = page.Next < r.Events
	page.Final = !page.More && r.Status.Terminal()
	return page, nil
}

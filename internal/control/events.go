package control

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

const (
	// MaxPageBytes ends a page early.
	MaxPageBytes = 1 << 20
	// EventsPerRead is few, so that large events are not fetched only to be left out.
	EventsPerRead = 32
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
	var seq run.Sequence
	if req.Writer != "" {
		seq = run.Sequence{Writer: record.Hash(req.Writer)[:run.WriterIDLength], Number: req.Seq}
	}
	return ApplyToRunOnce(ctx, s.Any(), s.OnRun(c, id), NewReplayKey(c, key, "report", id, req), func(ses *AnySession, r *run.Run) (Reported, error) {
		event, writer, err := ses.AppendEvent(r, req.Token, run.Event{Type: req.Type, Message: req.Message, Metadata: req.Metadata}, seq)
		if writer == nil {
			return Reported{Event: event, RunStatus: r.Status}, err
		}
		event.Position = writer.Position
		latest, err := ses.Stored.Events(r, writer.Position, writer.Position+1)
		if len(latest) > 0 { // or it was quarantined
			event = latest[0]
		}
		return Reported{Event: event, RunStatus: r.Status, Repeated: true}, err
	})
}

// Progress says what follows a page.
type Progress struct {
	// More says that the following page has something already.
	More bool
	// Final says that none will follow.
	Final bool
}

// Following lets a page of any kind be asked for its Progress.
func (p Progress) Following() Progress { return p }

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
	hasNews := func(r *run.Run) bool { return r.Events > from || r.Status.Terminal() }
	return awaitRun(ctx, s, s.OnRun(c, id), timeout, hasNews, func(ses *AnySession, r *run.Run) (Page, error) {
		return ses.ReadPage(r, from, limit)
	})
}

// ReadPage reads up to limit of a run's events, within the caller's room in memory.
func (ses *Session[S]) ReadPage(r *run.Run, from, limit int) (Page, error) {
	page, size := Page{Next: from}, 0
	for end := min(from+limit, r.Events); page.Next < end && size < MaxPageBytes; {
		to := min(page.Next+EventsPerRead, end)
		events, err := ses.Stored.Events(r, page.Next, to)
		if err != nil {
			return page, err
		}
		size += run.SizeOf(events)
		if err := ses.Op.Caller.ReserveReply(size); err != nil {
			return page, err
		}
		page.Events, page.Next = append(page.Events, events...), to
	}
	page.More = page.Next < r.Events
	page.Final = !page.More && r.Status.Terminal()
	return page, nil
}

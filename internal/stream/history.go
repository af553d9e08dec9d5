package stream

import (
	"slices"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/run"
)

// maxQueuedIDs is how many waiting messages a [Summary] names.
const maxQueuedIDs = 100

// A SessionPage is what has happened in a session from one cursor to another.
type SessionPage struct {
	control.Progress
	// Events are in order within each run.
	Events []SessionEvent
	// Summary is nil if the reader has had a later one. It is no later than the events.
	Summary *Summary
	// From is where the page begins.
	From Cursor

	to Cursor
}

// A SessionEvent is an event of one of a session's runs.
type SessionEvent struct {
	run.Event
	// Run is as it was when the event was read. Followers share it.
	Run *run.Run
	// Cursor is the position after the event.
	Cursor string
}

// A Summary is a session's state, and the ids of its first waiting messages.
type Summary struct {
	*chat.State
	QueuedIDs []string

	waits    func(messageID string) bool
	revision int64
}

func summarize(ses *session) (*Summary, error) {
	ids, err := ses.Stored.WaitingIDs(maxQueuedIDs)
	return &Summary{State: ses.State, QueuedIDs: ids, waits: ses.Stored.WaitingSet(), revision: ses.Stored.History().Revision}, err
}

// Holds reports whether a message may still be answered, because it waits or has a job.
func (s *Summary) Holds(messageID string) bool {
	return s.Job.MessageID == messageID || s.waits(messageID) || slices.Contains(s.QueuedIDs, messageID)
}

// End returns the position after the page.
func (p SessionPage) End() Cursor { return p.to }

// startCursor returns the position before the latest run and the newest active ones.
func startCursor(ses *session) Cursor {
	history := ses.Stored.History()
	c := cursorAfter(history)
	for _, b := range ses.Active {
		if b.Number != 0 && b.ID != ses.Latest.ID {
			c.open = append(c.open, runCursor{number: b.Number})
		}
	}
	if ses.Latest.ID != "" {
		c.open = append(c.open, runCursor{number: history.Runs})
	}
	c.open = c.open[max(len(c.open)-maxOpenRuns, 0):]
	return c
}

// endCursor returns the position of a reader who began at startCursor, and has read everything.
func endCursor(ses *session) (Cursor, error) {
	start, end := startCursor(ses), cursorAfter(ses.Stored.History())
	for _, open := range start.open {
		r, err := ses.Stored.RunByNumber(open.number)
		if err != nil {
			return Cursor{}, err
		}
		if r != nil && r.Status.Active() {
			end.open = append(end.open, runCursor{number: open.number, position: r.Events, id: r.ID})
		}
	}
	return end, nil
}

// resumeCursor returns where to go on from a reader's cursor. All runs of an owner
// state that began after the reader's are new to it.
func resumeCursor(ses *session, c Cursor) Cursor {
	switch after := cursorAfter(ses.Stored.History()); {
	case c.next == 0:
		return startCursor(ses)
	case c.epoch != after.epoch:
		return Cursor{epoch: after.epoch, next: 1}
	case c.next > after.next: // the database has been put back to a backup
		return startCursor(ses)
	}
	return c
}

// readHistory returns the page that follows a cursor. It is final if the owner state
// that the cursor is in has ended.
func readHistory(ses *session, from Cursor, reserve func(bytes int) error) (page SessionPage, err error) {
	end := cursorAfter(ses.Stored.History())
	page.From = from
	page.to = Cursor{epoch: end.epoch, next: from.next, open: slices.Clone(from.open)}
	page.Final = from.epoch != "" && from.epoch != end.epoch
	if page.Final {
		return page, nil
	}
	page.Summary, err = summarize(ses)
	if err != nil {
		return page, err
	}

	// A run is read to its present end before the next is, so jobs come one after another.
	to, size := &page.to, 0
	for i, steps := 0, 0; i < len(to.open) || to.next < end.next; steps++ {
		page.More = size >= control.MaxPageBytes || steps == 2*maxOpenRuns
		if page.More {
			break
		}
		if i == len(to.open) {
			i = to.beginNext()
		}
		r, err := ses.Stored.RunByNumber(to.open[i].number)
		if err != nil {
			return page, err
		}
		if r == nil {
			to.open = slices.Delete(to.open, i, i+1)
			continue
		}
		added, err := page.addEvents(ses, r, &to.open[i])
		if err != nil {
			return page, err
		}
		size += added
		if err := reserve(size); err != nil {
			return page, err
		}
		switch {
		case to.open[i].position < r.Events:
		case r.Status.Active():
			i++
		default:
			to.open = slices.Delete(to.open, i, i+1)
		}
	}
	return page, nil
}

// addEvents adds a run's next few events, moves its cursor, and returns their size.
func (p *SessionPage) addEvents(ses *session, r *run.Run, at *runCursor) (int, error) {
	end := max(min(at.position+control.EventsPerRead, r.Events), at.position)
	events, err := ses.Stored.Events(r, at.position, end)
	for _, e := range events {
		at.position = e.Position + 1
		p.Events = append(p.Events, SessionEvent{Event: e, Run: r, Cursor: p.to.String()})
	}
	at.position, at.id = end, r.ID
	return run.SizeOf(events), err
}

package control

import (
	"cmp"
	"slices"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/run"
)

// maxQueuedIDs is how many waiting messages a [Summary] names.
const maxQueuedIDs = 100

// A SessionPage is what has happened in a session from one cursor to another.
type SessionPage struct {
	Progress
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
	// Cursor is the place after the event.
	Cursor string
}

// A Summary is a session's state, and the ids of its first waiting messages.
type Summary struct {
	*chat.State
	QueuedIDs []string

	waits    func(messageID string) bool
	revision int64
}

func (ses *openSession) summary() (*Summary, error) {
	ids, err := ses.jobs().WaitingIDs(maxQueuedIDs)
	return &Summary{ses.State, ids, ses.jobs().WaitingSet(), ses.jobs().History().Revision}, err
}

// Holds reports whether a message may still be answered, because it waits or has a job.
func (s *Summary) Holds(messageID string) bool {
	return s.Job.MessageID == messageID || s.waits(messageID) || slices.Contains(s.QueuedIDs, messageID)
}

// End returns the place after the page.
func (p SessionPage) End() Cursor { return p.to }

// startCursor returns the place before the latest run and the newest active ones.
func (ses *openSession) startCursor() Cursor {
	history := ses.jobs().History()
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

// endCursor returns the place of a reader who began at startCursor, and has read everything.
func (ses *openSession) endCursor() (Cursor, error) {
	start, end := ses.startCursor(), cursorAfter(ses.jobs().History())
	for _, open := range start.open {
		r, err := ses.jobs().RunByNumber(open.number)
		if err != nil {
			return Cursor{}, err
		}
		if r != nil && r.Status.Active() {
			end.open = append(end.open, runCursor{open.number, r.Events, r.ID})
		}
	}
	return end, nil
}

// resumeCursor returns where to go on from a reader's cursor. All runs of an owner
// state that began after the reader's are new to it.
func (ses *openSession) resumeCursor(c Cursor) Cursor {
	switch after := cursorAfter(ses.jobs().History()); {
	case c.next == 0:
		return ses.startCursor()
	case c.epoch != after.epoch:
		return Cursor{epoch: after.epoch, next: 1}
	case c.next > after.next: // the database has been put back to a backup
		return ses.startCursor()
	}
	return c
}

// readHistory returns the page that follows a cursor. It is final if the owner state
// that the cursor is in has ended.
func (ses *openSession) readHistory(from Cursor, reserve func(bytes int) error) (page SessionPage, err error) {
	end := cursorAfter(ses.jobs().History())
	page.From, page.to = from, Cursor{end.epoch, from.next, slices.Clone(from.open)}
	if page.Final = from.epoch != "" && from.epoch != end.epoch; page.Final {
		return page, nil
	}
	if page.Summary, err = ses.summary(); err != nil {
		return page, err
	}

	// A run is read to its present end before the next is, so jobs come one after another.
	to, size := &page.to, 0
	for i, steps := 0, 0; i < len(to.open) || to.next < end.next; steps++ {
		if page.More = size >= maxPageBytes || steps == 2*maxOpenRuns; page.More {
			break
		}
		if i == len(to.open) {
			if to.open, to.next = append(to.open, runCursor{number: to.next}), to.next+1; i == maxOpenRuns {
				to.open, i = to.open[1:], i-1
			}
		}
		r, err := ses.jobs().RunByNumber(to.open[i].number)
		if r != nil {
			var added int
			added, err = page.addEvents(ses, r, &to.open[i])
			size += added
		}
		switch err = cmp.Or(err, reserve(size)); {
		case err != nil:
			return page, err
		case r != nil && to.open[i].position < r.Events:
		case r != nil && r.Status.Active():
			i++
		default:
			to.open = slices.Delete(to.open, i, i+1)
		}
	}
	return page, nil
}

// addEvents adds a run's next few events, moves its cursor, and returns their size.
func (p *SessionPage) addEvents(ses *openSession, r *run.Run, at *runCursor) (int, error) {
	end := max(min(at.position+eventsPerRead, r.Events), at.position)
	events, err := ses.stored.Events(r, at.position, end)
	for _, e := range events {
		at.position = e.Position + 1
		p.Events = append(p.Events, SessionEvent{e, r, p.to.String()})
	}
	at.position, at.id = end, r.ID
	return run.SizeOf(events), err
}

package stream

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/run"
)

// A TurnPage is some of a session's turns, oldest first.
type TurnPage struct {
	Turns []Turn
	// Before leads to the older turns, and is zero if there are none.
	Before TurnCursor
}

// A TurnCursor names the turns before some point. The zero TurnCursor stands for the present.
type TurnCursor struct {
	// epoch is as in a [Cursor].
	epoch string
	// before is the number of the first run that is left out.
	before int
	// asOf was the number of the next run when the reading began. A turn whose message is
	// retried by hand after that stays where it was, so the same cursor gives the same turns.
	asOf int

	// runID, if set, stands for all of the above as they were when that job began.
	runID string
	// except is that job's message, whose earlier attempts are no turn before it.
	except string
}

// String returns the text that [ParseTurnCursor] reads.
func (c TurnCursor) String() string {
	if c.before == 0 {
		return c.runID
	}
	return fmt.Sprintf("t%s.%d.%d", c.epoch, c.before, c.asOf)
}

var turnCursorText = regexp.MustCompile(`^t([0-9a-f]{8})\.([1-9]\d{0,14})\.([1-9]\d{0,14})$`)

// ParseTurnCursor reads a page's cursor, a job's run id or "", and reports whether text is one of them.
func ParseTurnCursor(text string) (TurnCursor, bool) {
	if text == "" || strings.HasPrefix(text, "run_") {
		return TurnCursor{runID: text}, true
	}
	match := turnCursorText.FindStringSubmatch(text)
	if match == nil {
		return TurnCursor{}, false
	}
	before, _ := strconv.Atoi(match[2]) // the digits have been matched
	asOf, _ := strconv.Atoi(match[3])
	return TurnCursor{epoch: match[1], before: before, asOf: asOf}, true
}

// resolve returns the cursor in numbers, which are zero if it is from before an erase.
func (c TurnCursor) resolve(ses *session) (TurnCursor, error) {
	end := cursorAfter(ses.Stored.History())
	switch {
	case c.runID != "":
		r, err := ses.OwnRun(c.runID)
		if err != nil {
			return TurnCursor{}, err
		}
		number := ses.Stored.RunNumber(r)
		at := TurnCursor{epoch: end.epoch, before: number, asOf: number}
		if r.Job != nil {
			at.except = r.Job.MessageID
		}
		return at, nil
	case c.before == 0:
		return TurnCursor{epoch: end.epoch, before: end.next, asOf: end.next}, nil
	case c.epoch != end.epoch:
		return TurnCursor{}, nil
	}
	c.before = min(c.before, end.next) // the database may have been put back to a backup
	return c, nil
}

// Turns returns up to limit of the newest turns before a cursor. A cursor from before the
// session was erased has none.
func (s *Service) Turns(ctx context.Context, c control.Caller, sessionID string, from TurnCursor, limit int) (TurnPage, error) {
	op := s.FetchingRun(s.OnSession(c, sessionID), from.runID)
	return control.View(ctx, s.Sessions, op, func(ses *session) (TurnPage, error) {
		at, err := from.resolve(ses)
		if err != nil {
			return TurnPage{}, err
		}
		attempts, err := lastAttempts(ses, at, limit)
		if err != nil {
			return TurnPage{}, err
		}
		return attempts.read(ses)
	})
}

// An attemptList is the runs of a page's turns, newest first.
type attemptList struct {
	runs []*run.Run
	// from has, for each run, the cursor of a page that begins with it, and older the next page's.
	from  []TurnCursor
	older TurnCursor
}

// lastAttempts finds the last attempt at each of up to limit messages.
func lastAttempts(ses *session, at TurnCursor, limit int) (list attemptList, err error) {
	// A batch has room for a failed attempt in every turn, and for the turn that precedes the page.
	scanner := scanJobs(ses, at.before, 2*(limit+1))
	seen := map[string]bool{at.except: true}
	for {
		r, err := scanner.next()
		if err != nil {
			return list, err
		}
		if r == nil {
			break
		}
		retried := seen[r.Job.MessageID] || (r.Job.RetriedAfter != 0 && r.Job.RetriedAfter < at.asOf)
		seen[r.Job.MessageID] = true
		if retried {
			continue
		}
		at.before = scanner.number + 1
		if len(list.runs) == limit {
			list.older = at
			return list, nil
		}
		list.runs = append(list.runs, r)
		list.from = append(list.from, at)
	}
	if !scanner.atStart() {
		at.before = scanner.number
		list.older = at
	}
	return list, nil
}

// read makes a page of the newest turns that fit in one, and always of the first.
func (l attemptList) read(ses *session) (TurnPage, error) {
	if err := ses.Stored.PreloadEvents(l.runs); err != nil {
		return TurnPage{}, err
	}
	page := TurnPage{Before: l.older}
	reader := turnReader{ses: ses}
	size := 0
	for i, r := range l.runs {
		if reader.bytesRead >= maxTurnEventBytes {
			page.Before = l.from[i]
			break
		}
		turn, err := reader.read(r)
		if err != nil {
			return TurnPage{}, err
		}
		size += turn.size()
		if size > control.MaxPageBytes && i > 0 {
			page.Before = l.from[i]
			break
		}
		page.Turns = append(page.Turns, turn)
	}
	slices.Reverse(page.Turns)
	return page, nil
}

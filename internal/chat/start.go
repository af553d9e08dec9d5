package chat

import (
	"slices"

	"github.com/runctl/runctl/internal/run"
)

// A Busy policy is what a start does if the session has an active run.
type Busy struct {
	Policy run.OnBusy
	// Active has the session's active runs, if the policy is to interrupt them.
	Active []*run.Run
}

// Start starts a run with a new id, whose events go by the name log. It returns
// nil if the session is busy and the policy is only to enqueue.
func (c *Change) Start(start run.Start, log string, busy Busy) (*run.Run, error) {
	if ok, err := c.makeRoom(busy); !ok {
		return nil, err
	}
	r, events := run.New(c.Now, start, log)
	c.add(r)
	c.record(RunStarted{r, events})
	return r, nil
}

// Bind moves a reservation into this session, from the one that it has had to
// itself. Like Start, it returns nil if the policy is only to enqueue.
func (c *Change) Bind(r *run.Run, from *Change, start run.Start, busy Busy) (*run.Run, error) {
	if err := r.Bind(c.Now, start, c.Retention); err != nil {
		return nil, err
	}
	if ok, err := c.makeRoom(busy); !ok {
		return nil, err
	}
	c.add(r)
	c.KeepReplaysUntil(from.ReplaysExpireAt) // they are erased with this session from now on
	c.record(RunBound{r})
	from.DropRun(r.ID)
	from.record(RunMoved{c.SessionID})
	return r, nil
}

// makeRoom applies the policy, and reports whether a run may join the session.
func (c *Change) makeRoom(busy Busy) (bool, error) {
	switch {
	case len(c.Active) == 0:
	case busy.Policy == run.Reject:
		return false, &run.BusyError{Active: slices.Clone(c.Active)}
	case busy.Policy == run.Enqueue:
		return false, nil
	case busy.Policy == run.Interrupt:
		for _, r := range busy.Active {
			c.finished(r, r.Interrupt(c.Now), Retry{uncounted: true})
		}
	case len(c.Active) >= run.MaxActive:
		return false, run.ErrTooManyActive
	}
	return true, nil
}

func (c *Change) add(r *run.Run) {
	c.Latest = run.Brief{ID: r.ID}
	c.track(r)
}

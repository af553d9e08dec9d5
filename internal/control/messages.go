package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// A Draft is a message as its sender gives it.
type Draft struct {
	Text          string         `json:"text"`
	Agent         string         `json:"agent,omitzero"`
	Attachments   jsontext.Value `json:"attachments,omitzero"`
	ClientContext jsontext.Value `json:"client_context,omitzero"`
}

// An EnqueueRequest is a message for a run: by default, the latest started.
type EnqueueRequest struct {
	RunID string `json:"run_id,omitzero"`
	Draft Draft  `json:"draft"`
}

// Enqueued says where a message went.
type Enqueued struct {
	MessageID string `json:"message"`
	SessionID string `json:"session"`
	RunID     string `json:"run"`
	// Position counts waiting messages, from 1.
	Position int `json:"position"`
	// Attended says that a run will see the message. If not, the sender should
	// start one.
	Attended bool `json:"attended"`
}

// Enqueue queues a message behind the session's others.
func (s *Service) Enqueue(ctx context.Context, c Caller, key, sessionID string, req EnqueueRequest) (out Enqueued, err error) {
	a, err := newAttempt(c, key, "enqueue", sessionID, req)
	if err != nil {
		return out, err
	}
	t := s.target(c, sessionID)
	t.RunID, t.Replay = req.RunID, a.key
	err = s.inSession(ctx, c, t, s.change, func(ses *layout.Session) error {
		return s.once(ses, a, &out, func() (err error) {
			out, err = s.enqueue(ses, req)
			return err
		})
	})
	return out, err
}

func (s *Service) enqueue(ses *layout.Session, req EnqueueRequest) (Enqueued, error) {
	runID, err := addressee(ses, req.RunID)
	if err != nil {
		return Enqueued{}, err
	}
	m := queue.Message{
		ID: record.NewID("queued_"), SessionID: ses.Ref().Session, RunID: runID, Agent: req.Draft.Agent, Text: req.Draft.Text,
		Attachments: req.Draft.Attachments, ClientContext: req.Draft.ClientContext, CreatedAt: ses.Now(), Attempt: 1,
	}
	if err := queue.CheckLimits(m, ses.Depth(), ses.Claim().Held, ses.MaxQueueBytes()); err != nil {
		return Enqueued{}, err
	}
	if err := ses.Push(m); err != nil {
		return Enqueued{}, err
	}
	count(ses, s.metrics.enqueued, 1)
	return Enqueued{m.ID, m.SessionID, runID, ses.Depth().Count, queue.Attended(ses.Active())}, nil
}

// addressee returns the id of the run that a message is for.
func addressee(ses *layout.Session, named string) (string, error) {
	switch active := ses.Active(); {
	case named != "":
		_, err := sessionRun(ses, named)
		return named, err
	case ses.Latest().ID != "":
		return ses.Latest().ID, nil
	case len(active) > 0: // the latest has been swept, and an older one goes on
		return active[len(active)-1].ID, nil
	}
	return "", fmt.Errorf("%w in this session: start one first", run.ErrNotFound)
}

// sessionRun returns a run of the session and its owner.
func sessionRun(ses *layout.Session, id string) (*run.Run, error) {
	r, err := ses.Run(id)
	if err == nil && !(Caller{TokenSession: ses.Ref().Session}).sees(r, ses.Ref().Owner) {
		return nil, fmt.Errorf("%w in this session", run.ErrNotFound)
	}
	return r, err
}

// Messages returns the waiting messages, oldest first, without taking them.
func (s *Service) Messages(ctx context.Context, c Caller, sessionID string) (out []queue.Message, err error) {
	b := &bulkRead{s: s, c: c}
	err = s.inSession(ctx, c, s.target(c, sessionID), b.read, func(ses *layout.Session) (err error) {
		b.kept = ses.Depth().Bytes
		if err := b.reserve(b.kept); err != nil {
			return err
		}
		out, err = ses.Waiting(ses.Depth().Count)
		return err
	})
	return out, err
}

// Withdraw deletes a message that has not been claimed.
func (s *Service) Withdraw(ctx context.Context, c Caller, sessionID, messageID string) error {
	var found []queue.Message
	find := func(ses *layout.Session) error {
		at := func(waiting []queue.Message) int {
			return slices.IndexFunc(waiting, func(m queue.Message) bool { return m.ID == messageID })
		}
		waiting, err := oldest(ses, ses.Depth().Count, func(waiting []queue.Message) bool { return at(waiting) >= 0 })
		if i := at(waiting); i >= 0 {
			found = []queue.Message{waiting[i]}
			return nil
		}
		return cmp.Or(err, queue.ErrNotFound)
	}
	// The search may read the whole queue. So it runs first where it takes its
	// turn for room, and where a miss holds up no transaction.
	t, b := s.target(c, sessionID), &bulkRead{s: s, c: c}
	err := s.inSession(ctx, c, t, b.read, func(ses *layout.Session) error {
		if err := b.reserve(ses.Depth().Bytes); err != nil {
			return err
		}
		return find(ses)
	})
	if err != nil {
		return err
	}
	return s.change(ctx, t, func(ses *layout.Session) error {
		if err := find(ses); err != nil {
			return err
		}
		return ses.Remove(found)
	})
}

// oldest returns up to limit waiting messages. It fetches about as many as fill
// a claim, and then twice as many each time, until they are enough.
func oldest(ses *layout.Session, limit int, enough func([]queue.Message) bool) ([]queue.Message, error) {
	depth := ses.Depth()
	limit = min(limit, depth.Count)
	for n := 2 + depth.Count*queue.MaxClaimBytes/max(depth.Bytes, 1); ; n *= 2 {
		waiting, err := ses.Waiting(min(n, limit))
		if err != nil || n >= limit || enough(waiting) {
			return waiting, err
		}
	}
}

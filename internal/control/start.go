package control

import (
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// A StartRequest asks for a run. An empty RunID or Token is generated, and an
// empty SessionID only reserves the id.
//
// The JSON form of this and the other requests tells whether an
// Idempotency-Key came with the same body, and that of their results is stored.
type StartRequest struct {
	RunID      string         `json:"run_id,omitzero"`
	SessionID  string         `json:"session_id,omitzero"`
	Token      string         `json:"token,omitzero"`
	Metadata   jsontext.Value `json:"metadata,omitzero"`
	TTLSeconds int            `json:"ttl,omitzero"`
	OnBusy     run.OnBusy     `json:"on_busy,omitzero"`
	// Message is queued if OnBusy is Enqueue.
	Message Draft `json:"message,omitzero"`
}

// Started is what a start did.
type Started struct {
	// Run is nil if the session was busy, and the message was only queued.
	Run      *run.Run  `json:"run,omitzero"`
	Created  bool      `json:"created,omitzero"`
	Queued   int       `json:"queued"`
	Enqueued *Enqueued `json:"enqueued,omitzero"`
}

// Start starts a run exactly once, reserves its id, or binds a reservation to
// its session. key is the Idempotency-Key, if any.
func (s *Service) Start(ctx context.Context, c Caller, key string, req StartRequest) (out Started, err error) {
	a, err := newAttempt(c, key, "start", "", req)
	if err != nil {
		return out, err
	}
	// A start that only queues leaves no run to know its repeat by.
	var unstarted attempt
	if req.OnBusy == run.Enqueue && req.RunID != "" && req.Token != "" {
		if unstarted, err = newAttempt(c, req.Token, "start and queue", req.RunID, req); err != nil {
			return out, err
		}
		unstarted.key = record.Hash(unstarted.key, unstarted.request) // another message is another call
	}
	start := run.Start{
		ID: orNewID(req.RunID, "run_"), SessionID: req.SessionID, Owner: c.Owner.Fingerprint(),
		Token: orNewID(req.Token, "claim_"), Metadata: req.Metadata, TTLSeconds: req.TTLSeconds,
	}
	pending := run.PendingPrefix + start.ID
	t := s.target(c, start.Session())
	t.RunID, t.Replay = start.ID, a.key

	do := func(ses *layout.Session) error {
		out = Started{}
		return s.once(ses, a, &out, func() (err error) {
			if repeated, err := s.recall(ses, unstarted, &out); repeated || err != nil {
				return err
			}
			out, err = s.start(ses, start, req, t.Also != "")
			if out.Queued = ses.Depth().Count; err != nil || out.Run != nil {
				return err
			}
			return remember(ses, unstarted, out)
		})
	}
	// Most ids are new, so we lock only the session named, and learn there if
	// the run needs another.
	for {
		if t.Session != pending {
			err = s.inSession(ctx, c, t, s.change, do)
		} else if err = s.authority.CheckCaller(c.Caller); err == nil {
			err = s.change(ctx, t, do)
		}
		moved, ok := errors.AsType[*movedError](err)
		switch {
		case ok && start.SessionID != "":
			t.Also = pending
		case ok:
			t.Session = moved.session
		case err == nil && out.Run != nil:
			s.homes.Add(runName{t.Scope, t.Owner, out.Run.ID}, out.Run.SessionID)
			return out, nil
		default:
			return out, err
		}
	}
}

func (s *Service) start(ses *layout.Session, start run.Start, req StartRequest, mayBind bool) (out Started, err error) {
	r, err := ses.Run(start.ID)
	switch {
	case err != nil:
		return out, err
	case r == nil && start.Session() != ses.Ref().Session: // swept since we saw it
		return out, &movedError{start.Session()}
	case r == nil:
		out.Run, err = s.begin(ses, start, req.OnBusy)
		out.Created = out.Run != nil
	default:
		if err := r.CheckRestart(start); err != nil {
			return out, err
		}
		if r.SessionID == ses.Ref().Session {
			return Started{Run: r}, nil
		}
		if !mayBind {
			return out, &movedError{r.SessionID}
		}
		out.Run, err = s.bind(ses, start, req.OnBusy)
	}
	if err != nil || req.OnBusy != run.Enqueue {
		return out, err
	}
	enqueued, err := s.enqueue(ses, EnqueueRequest{Draft: req.Message})
	out.Enqueued = &enqueued
	return out, err
}

// makeRoom applies onBusy before a run joins the session. It reports false if the
// session is busy and the start should only enqueue.
func (s *Service) makeRoom(ses *layout.Session, onBusy run.OnBusy) (bool, error) {
	switch active := ses.Active(); {
	case len(active) == 0:
	case onBusy == run.Reject:
		return false, &run.BusyError{Active: slices.Clone(active)}
	case onBusy == run.Enqueue:
		return false, nil
	case onBusy == run.Interrupt:
		return true, s.endRuns(ses, func(run.Brief) bool { return true }, (*run.Run).Interrupt)
	case len(active) >= run.MaxActive:
		return false, run.ErrTooManyActive
	}
	return true, nil
}

// begin starts a run with a new id, unless onBusy says not to.
func (s *Service) begin(ses *layout.Session, start run.Start, onBusy run.OnBusy) (*run.Run, error) {
	if ok, err := s.makeRoom(ses, onBusy); !ok || err != nil {
		return nil, err
	}
	r, events := run.New(ses.Now(), start, record.NewID(""))
	count(ses, s.metrics.runsStarted, 1)
	return r, ses.AddRun(r, events)
}

// bind moves the worker's reservation into the session, unless onBusy says not
// to. Both are locked.
func (s *Service) bind(ses *layout.Session, start run.Start, onBusy run.OnBusy) (*run.Run, error) {
	from, err := ses.Sibling(run.PendingPrefix + start.ID)
	if err != nil {
		return nil, err
	}
	var r *run.Run
	err = s.settled(func(*layout.Session) (err error) {
		if r, err = from.Run(start.ID); err != nil {
			return err
		}
		if err := r.Bind(ses.Now(), start, s.retention); err != nil {
			return err
		}
		if ok, err := s.makeRoom(ses, onBusy); !ok || err != nil {
			r = nil
			return err
		}
		return ses.MoveRun(r, from)
	})(from)
	return r, err
}

func orNewID(id, prefix string) string {
	if id == "" {
		return record.NewID(prefix)
	}
	return id
}

package control

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// A StartRequest asks for a run. An empty RunID or Token is generated, and an
// empty SessionID only reserves the id.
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

// Start starts a run exactly once, reserves its id, or binds a reservation to its session.
func (s *Service) Start(ctx context.Context, c Caller, key string, req StartRequest) (Started, error) {
	if err := s.Authority.CheckCaller(c.Caller); err != nil {
		return Started{}, err
	}
	call := startCall{Service: s, req: req, start: run.Start{
		ID: orNewID(req.RunID, "run_"), SessionID: req.SessionID, Owner: c.Owner.Fingerprint(),
		Token: orNewID(req.Token, "claim_"), Metadata: req.Metadata, TTLSeconds: req.TTLSeconds,
	}}
	call.op = s.onSession(c, call.start.Session())
	call.op.runID, call.op.replay = call.start.ID, newReplayKey(c, key, "start", "", req)
	if req.OnBusy == run.Enqueue && req.RunID != "" && req.Token != "" {
		call.queueOnce = newReplayKey(c, req.Token, "start and queue", req.RunID, req)
		call.queueOnce.name = record.Hash(call.queueOnce.name, call.queueOnce.request) // another message is another call
	}
	// Most ids are new, so we lock only the session named, and learn there if
	// the run needs another.
	reservation := run.PendingPrefix + call.start.ID
	for {
		call.op.askSource = call.op.ref.Session != reservation
		out, err := apply(ctx, s, call.op, call.rule)
		switch moved, ok := errors.AsType[*movedError](err); {
		case ok && req.SessionID != "":
			call.op.alsoLock = reservation
		case ok:
			call.op.ref.Session = moved.session
		default:
			if err == nil && out.Run != nil {
				s.runSessions.Add(runName{call.op.ref.Scope, call.op.ref.Owner, out.Run.ID}, out.Run.SessionID)
			}
			return out, err
		}
	}
}

// A startCall is one call of [Service.Start].
type startCall struct {
	*Service
	op    op
	req   StartRequest
	start run.Start
	// queueOnce knows the repeat of a start that only queued, and so left no run.
	queueOnce replayKey
}

func (call startCall) rule(ses *openSession) (out Started, err error) {
	if replayed, err := call.replayInto(&out, ses, call.queueOnce); replayed || err != nil {
		return out, err
	}
	existing, err := ses.stored.Run(call.start.ID)
	if existing != nil {
		err = existing.CheckRestart(call.start)
	}
	switch {
	case err != nil:
		return out, err
	case existing != nil && existing.SessionID == ses.SessionID: // a retry
		return Started{Run: existing, Queued: ses.Waiting.Count}, nil
	case existing != nil && call.op.alsoLock == "": // a retry elsewhere, or a reservation to bind
		return out, &movedError{existing.SessionID}
	case existing == nil && call.start.Session() != ses.SessionID: // swept since we saw it
		return out, &movedError{call.start.Session()}
	}
	out.Run, err = call.startOrBind(ses, existing)
	out.Created = existing == nil && out.Run != nil
	if err == nil && call.req.OnBusy == run.Enqueue {
		out.Enqueued = new(Enqueued)
		*out.Enqueued, err = EnqueueRequest{Draft: call.req.Message}.enqueue(ses)
	}
	if out.Queued = ses.Waiting.Count; err != nil || out.Run != nil {
		return out, err
	}
	return out, ses.recordReply(call.queueOnce, out)
}

// startOrBind starts a new run or, if there is a reservation, moves that into the session.
func (call startCall) startOrBind(ses *openSession, reserved *run.Run) (r *run.Run, err error) {
	busy := chat.Busy{Policy: call.req.OnBusy}
	if busy.Policy == run.Interrupt {
		if busy.Active, err = ses.activeRuns(slices.Clone(ses.Active)); err != nil {
			return nil, err
		}
	}
	if reserved == nil {
		r, err = ses.Start(call.start, record.NewID(""), busy)
		if err == nil && len(busy.Active) > 0 { // only the layout knows how many messages came back
			err = call.save(ses)
		}
		return r, err
	}
	source := op{caller: call.op.caller, ref: ses.ref}
	source.ref.Session = reserved.SessionID
	from, err := call.open(ses.tx, source)
	if err != nil {
		return nil, err
	}
	if reserved, err = ses.stored.Run(reserved.ID); err != nil { // opening may have expired it
		return nil, err
	}
	if r, err = ses.Bind(reserved, &from.Change, call.start, busy); err != nil {
		return nil, err
	}
	// The reservation's head refers to the session's, so that is saved first.
	return r, cmp.Or(call.save(ses), call.save(from))
}

func orNewID(id, prefix string) string {
	if id == "" {
		return record.NewID(prefix)
	}
	return id
}

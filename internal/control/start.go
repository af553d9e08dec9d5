package control

import (
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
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
	call.replay = NewReplayKey(c, key, "start", "", req)
	if req.OnBusy == run.Enqueue && req.RunID != "" && req.Token != "" {
		call.queueOnce = NewReplayKey(c, req.Token, "start and queue", req.RunID, req)
		call.queueOnce.Name = record.Hash(call.queueOnce.Name, call.queueOnce.Request) // another message is another call
	}
	// Most ids are new, so we lock only the session named, and learn there if
	// the run needs another.
	op := s.FetchingRun(s.OnSession(c, call.start.Session()), call.start.ID).FetchingReplay(call.replay)
	reservation := op.Ref
	reservation.Session = run.PendingPrefix + call.start.ID
	for {
		op.AskSource = op.Ref != reservation
		out, err := Apply(ctx, s.Any(), op, call.rule)
		switch moved, ok := errors.AsType[*movedError](err); {
		case ok && req.SessionID != "":
			op.Mutexes = []store.Key{s.Layout.Mutex(reservation)}
		case ok:
			op.Ref.Session = moved.session
		case err == nil && out.Run != nil:
			op.Ref.Session = out.Run.SessionID
			s.NoteRun(op.Ref, out.Run.ID)
			return out, nil
		default:
			return out, err
		}
	}
}

// A startCall is one call of [Service.Start].
type startCall struct {
	*Service
	req    StartRequest
	start  run.Start
	replay ReplayKey
	// queueOnce knows the repeat of a start that only queued, and so left no run.
	queueOnce ReplayKey
}

func (call startCall) rule(ses *AnySession) (Started, error) {
	return Once(ses, call.replay, func() (out Started, err error) {
		if replayed, err := ses.Replay(call.queueOnce, &out); replayed || err != nil {
			return out, err
		}
		out, err = call.startIn(ses)
		if err != nil || out.Run != nil {
			return out, err
		}
		return out, ses.RecordReply(call.queueOnce, out)
	})
}

func (call startCall) startIn(ses *AnySession) (out Started, err error) {
	existing, err := ses.Stored.Run(call.start.ID)
	if existing != nil {
		err = existing.CheckRestart(call.start)
	}
	switch {
	case err != nil:
		return out, err
	case existing != nil && existing.SessionID == ses.SessionID: // a retry
		return Started{Run: existing, Queued: ses.Waiting.Count}, nil
	case existing != nil && len(ses.Op.Mutexes) == 0: // a retry elsewhere, or a reservation to bind
		return out, &movedError{session: existing.SessionID}
	case existing == nil && call.start.Session() != ses.SessionID: // swept since we saw it
		return out, &movedError{session: call.start.Session()}
	}
	out.Run, err = call.startOrBind(ses, existing)
	if err != nil {
		return out, err
	}
	out.Created = existing == nil && out.Run != nil
	if call.req.OnBusy == run.Enqueue {
		enqueued, err := ses.Send(EnqueueRequest{Draft: call.req.Message})
		if err != nil {
			return out, err
		}
		out.Enqueued = &enqueued
	}
	out.Queued = ses.Waiting.Count
	return out, nil
}

// startOrBind starts a new run or, if there is a reservation, moves that into the session.
func (call startCall) startOrBind(ses *AnySession, reserved *run.Run) (r *run.Run, err error) {
	busy := chat.Busy{Policy: call.req.OnBusy}
	if busy.Policy == run.Interrupt {
		busy.Active, err = ses.ActiveRuns(slices.Clone(ses.Active))
		if err != nil {
			return nil, err
		}
	}
	if reserved != nil {
		return call.bind(ses, reserved.SessionID, busy)
	}
	r, err = ses.Start(call.start, record.NewID(""), busy)
	if err != nil || len(busy.Active) == 0 {
		return r, err
	}
	return r, ses.Save() // only the layout knows how many messages came back
}

func (call startCall) bind(ses *AnySession, reservation string, busy chat.Busy) (*run.Run, error) {
	source := Op{Caller: ses.Op.Caller, Ref: ses.Op.Ref}
	source.Ref.Session = reservation
	from, err := call.Any().load(ses.Tx, source)
	if err != nil {
		return nil, err
	}
	if err := from.applyDeadlines(); err != nil {
		return nil, err
	}
	reserved, err := ses.Stored.Run(call.start.ID) // as its deadline has left it
	if err != nil {
		return nil, err
	}
	r, err := ses.Bind(reserved, &from.Change, call.start, busy)
	if err != nil {
		return nil, err
	}
	// The reservation's head refers to the session's, so that is saved first.
	if err := ses.Save(); err != nil {
		return nil, err
	}
	return r, from.Save()
}

func orNewID(id, prefix string) string {
	if id == "" {
		return record.NewID(prefix)
	}
	return id
}

package infer

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/usage"
)

// errRepeated says that an earlier request with the same token and step has handed the job over.
var errRepeated = errors.New("the job has been handed over")

func (s *Service) newCall(c control.Caller, runID string, req Request) (*Call, error) {
	request, err := newProviderRequest(s.Origins, req.URL, req.Headers, req.Body)
	if err != nil {
		return nil, err
	}
	return &Call{
		service: s, op: s.sessions.OnRun(c, runID), account: accountOf(c), budget: req.Budget,
		id: record.NewID("")[:run.WriterIDLength], step: req.Step, receipt: record.Hash(req.Token, req.Step)[:16],
		workerToken: req.Token, request: request, buffer: newTextBuffer(req.Show, req.Reasoning),
	}, nil
}

// begin finds room for the call, and stores its beginning. hold decides who has the job meanwhile.
func (c *Call) begin(ctx context.Context, hold func(*jobs.Session, *run.Run)) error {
	if err := c.service.capacity.reserve(c.request.size()); err != nil {
		if r, _ := c.read(ctx); r != nil && r.WasHandedOver(c.receipt) {
			return errRepeated
		}
		return err
	}
	op := c.withAccount(usage.DayOf(time.Now())) // the day is a guess, which saves a round trip
	commit := func(ctx context.Context) error {
		_, err := control.ApplyToRun(ctx, c.service.sessions, op, func(ses *jobs.Session, r *run.Run) (*run.Run, error) {
			if r.Call(c.id) != nil { // the commit that was in doubt has landed
				return r, nil
			}
			if err := c.reserve(ses, r); err != nil {
				return nil, err
			}
			hold(ses, r)
			return r, nil
		})
		return err
	}
	err := commit(ctx)
	if errors.Is(err, store.ErrOutcomeUnknown) {
		// If it has landed, the worker's retry would be taken for a repeat, and nobody would make the call.
		if again := c.service.persist(commit); !isTemporary(again) {
			err = again // only an answer ends the doubt
		}
	}
	if err != nil {
		c.service.capacity.release(c.request.size())
	}
	return err
}

// reserve notes the call in its run, and counts it against the budgets.
func (c *Call) reserve(ses *jobs.Session, r *run.Run) error {
	if r.WasHandedOver(c.receipt) {
		return errRepeated
	}
	journal, err := jobs.JournalOf(ses, r)
	if err != nil {
		return err
	}
	if err := ses.BeginCall(r, c.workerToken, journal, run.Call{ID: c.id, Step: c.step}, c.request.estimate); err != nil {
		return err
	}
	c.ref = ses.Op.Ref
	c.day = usage.DayOf(ses.Now)
	c.progress = progress{events: r.Events, indexedAt: ses.Now}
	c.workerTTL = r.TTL()
	return c.account.Reserve(ses.Tx, c.request.estimate, c.budget)
}

func (c *Call) handOver(ses *jobs.Session, r *run.Run) {
	c.token = record.NewID("claim_")
	c.ttl = run.HandoverTTLSeconds * time.Second
	ses.HandOver(r, c.token, c.receipt)
}

func (c *Call) keepWorker(_ *jobs.Session, r *run.Run) {
	c.token = c.workerToken
	c.ttl = c.workerTTL
	c.attached = r.Job.Attachment != ""
}

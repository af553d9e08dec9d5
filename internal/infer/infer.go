// Package infer makes model calls for jobs.
//
// A call begins in one transaction, which checks the budgets. The replica then asks the
// provider for a stream, appends its text to the run, and records the whole reply as a step.
//
// A worker either hands its job over or waits. After a handover the replica is the job's
// worker, with a token of its own and a short deadline that it renews, and the job is ready
// again when the call ends. The request, and so the provider's key, is only in that replica's
// memory. If the replica dies, the deadline passes, and the next attempt sends it again.
package infer

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/usage"
)

// Config is a [Service]'s settings.
type Config struct {
	Origins Origins
	// MaxCalls bounds the calls under way.
	MaxCalls int
	// DrainTime is how long calls may go on once the replica is stopping.
	DrainTime time.Duration
}

// A Service is safe for concurrent use.
type Service struct {
	Config
	sessions  control.Sessions[*rows.Session]
	transport *http.Transport
	capacity  *capacity
	metrics   *metrics
	// lifetime is that of every call. It ends with errDrained.
	lifetime context.Context
	endCalls context.CancelCauseFunc
}

// New returns a Service, for which [Service.Run] must be called.
func New(sessions control.Sessions[*rows.Session], cfg Config) *Service {
	s := &Service{Config: cfg, sessions: sessions, transport: newTransport(), capacity: &capacity{maxCalls: cfg.MaxCalls}}
	s.metrics = newMetrics(sessions.Metrics, s.capacity.underWay)
	s.lifetime, s.endCalls = context.WithCancelCause(context.Background())
	return s
}

var errDrained = errors.New("the server is stopping")

// Run waits for ctx to end, and then for the calls under way. It interrupts those that outlast DrainTime.
func (s *Service) Run(ctx context.Context) {
	<-ctx.Done()
	interrupt := time.AfterFunc(s.DrainTime, func() { s.endCalls(errDrained) })
	defer interrupt.Stop()
	s.capacity.drain()
	s.transport.CloseIdleConnections()
}

// A Request asks for a model call. URL, Headers and Body are those of an ordinary request to a provider.
type Request struct {
	Token, Step string
	URL         string
	Headers     map[string]string
	Body        jsontext.Value
	// Show and Reasoning say what becomes events.
	Show, Reasoning bool
	Budget          usage.Budget
}

// HandOver takes a job from its worker, and makes the call in the background. A repeat makes none.
func (s *Service) HandOver(ctx context.Context, c control.Caller, runID string, req Request) error {
	call, err := s.newCall(c, runID, req)
	if err != nil {
		return err
	}
	err = call.begin(ctx, call.handOver)
	if errors.Is(err, errRepeated) {
		return nil
	}
	if err != nil {
		return err
	}
	go call.Complete(context.Background())
	return nil
}

// Begin begins a call for a worker that keeps its job. The caller must then call [Call.Complete].
func (s *Service) Begin(ctx context.Context, c control.Caller, runID string, req Request) (*Call, error) {
	call, err := s.newCall(c, runID, req)
	if err != nil {
		return nil, err
	}
	err = call.begin(ctx, call.keepWorker)
	if errors.Is(err, errRepeated) { // its worker has handed the job over
		return nil, run.ErrTokenMismatch
	}
	return call, err
}

// Usage returns the last days of the caller's owner, or of its site if it names none, newest first.
func (s *Service) Usage(ctx context.Context, c control.Caller, days int) ([]usage.Row, error) {
	return accountOf(c).Days(ctx, s.sessions.Store, days)
}

func accountOf(c control.Caller) usage.Account {
	return usage.Account{Table: c.Site.Options(), Owner: c.Owner.Fingerprint()}
}

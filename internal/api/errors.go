package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/erase"
	"github.com/runctl/runctl/internal/infer"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/limit"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/usage"
	"github.com/runctl/runctl/internal/wordpress"
)

var (
	errInvalid       = errors.New("invalid request")
	errNoRoute       = errors.New("no such route: see /docs")
	errBadMethod     = errors.New("the route does not take this method: see the Allow header")
	errBodyTooLarge  = errors.New("the body is larger than the limit")
	errFieldTooLarge = errors.New("a field is too large")
	errWakesOff      = errors.New("the server sends no wakes: start it with --wake-url")
	errMediaType     = errors.New("the body cannot be read")
)

// statusClientGone is logged for a caller who hung up. nginx coined it.
const statusClientGone = 499

// codeInternal is the code of an error that no refusal knows.
const codeInternal = "internal_error"

// A refusal is how a family of errors looks on the wire.
type refusal struct {
	status int
	code   string
	errs   []error
}

func refuses(status int, code string, errs ...error) refusal {
	return refusal{status: status, code: code, errs: errs}
}

// refusals is searched in order. Any other error is a bare 500. The detail of a
// 503 is the text of the first sentinel that matches, so a specific one goes first.
var refusals = []refusal{
	// Every other code says that the call did nothing, so this one wins over the cause that it wraps.
	refuses(503, "outcome_unknown", erase.ErrUnfinished, store.ErrOutcomeUnknown),
	refuses(400, "invalid_request", errInvalid, lease.ErrInvalid, infer.ErrInvalid, layout.ErrUnsupported, layout.ErrBadCursor, store.ErrUnstorable),
	refuses(400, "invalid_owner", session.ErrInvalidOwner),
	refuses(400, "invalid_workspace", session.ErrInvalidWorkspace),
	refuses(400, "invalid_site", wordpress.ErrNoSite),
	refuses(401, "unauthenticated", auth.ErrUnauthenticated),
	refuses(403, "owner_forbidden", session.ErrForbidden, run.ErrForbidden),
	refuses(403, "owner_required", session.ErrOwnerRequired),
	refuses(403, "session_store_required", session.ErrNoSource),
	refuses(403, "claim_token_mismatch", run.ErrTokenMismatch),
	refuses(403, "scope_forbidden", auth.ErrForbidden, run.ErrOperatorOnly),
	refuses(403, "origin_forbidden", infer.ErrOriginForbidden),
	refuses(404, "not_found", errNoRoute, run.ErrNotFound, queue.ErrNotFound, queue.ErrNotFailed),
	refuses(405, "method_not_allowed", errBadMethod, control.ErrForeignSource),
	refuses(409, "already_started", run.ErrAlreadyStarted),
	refuses(409, "session_busy", run.ErrBusy),
	refuses(409, "run_finished", run.ErrFinished),
	refuses(409, "status_changed", run.ErrStatusChanged),
	refuses(409, "step_exists", chat.ErrStepExists),
	refuses(409, "sequence_gap", run.ErrSequenceGap),
	refuses(409, "queue_not_empty", queue.ErrNotEmpty),
	refuses(409, "claim_expired", queue.ErrClaimExpired),
	refuses(409, "not_a_job", run.ErrNotAJob),
	refuses(409, "layout_unsupported", layout.ErrNeedsRows),
	refuses(409, "wakes_off", errWakesOff),
	refuses(409, "lease_lost", lease.ErrLost),
	refuses(409, "value_changed", lease.ErrValueChanged),
	refuses(409, "state_corrupt", store.ErrCorrupt),
	refuses(413, "too_large", errBodyTooLarge, errFieldTooLarge, run.ErrEventLimit, chat.ErrStepLimit, store.ErrTooLarge),
	refuses(415, "unsupported_media_type", errMediaType),
	refuses(422, "idempotency_key_reused", control.ErrKeyReused),
	refuses(423, "lock_timeout", store.ErrLockTimeout),
	refuses(423, "lock_lost", store.ErrLockLost),
	refuses(423, "lease_held", lease.ErrHeld),
	refuses(423, "slots_full", lease.ErrFull),
	refuses(429, "queue_full", queue.ErrFull),
	refuses(429, "overloaded", limit.ErrOverloaded, run.ErrTooManyActive, infer.ErrOverloaded),
	refuses(429, "budget_exceeded", usage.ErrBudgetExceeded),
	refuses(503, "session_store_unavailable", session.ErrUnavailable),
	refuses(503, "storage_unavailable", store.ErrReadOnly, store.ErrUnavailable, context.DeadlineExceeded),
}

// A problem is an RFC 9457 document, and the facts that some refusals carry.
type problem struct {
	Type      string `json:"type"`
	Title     string `json:"title"`
	Status    int    `json:"status"`
	Code      string `json:"code"`
	Detail    string `json:"detail"`
	RequestID string `json:"request_id"`

	ActiveRunIDs []string `json:"active_run_ids,omitzero"`
	Holder       *string  `json:"holder,omitzero"`
	ExpiresAt    string   `json:"expires_at,omitzero"`
	Scope        string   `json:"scope,omitzero"`
	Limit        int      `json:"limit,omitzero"`
	Active       int      `json:"active,omitzero"`

	// retryAfter is zero unless it is known how long a retry must wait.
	retryAfter time.Duration
}

// translate finds err in the refusals.
func translate(err error) problem {
	for _, r := range refusals {
		i := slices.IndexFunc(r.errs, func(known error) bool { return errors.Is(err, known) })
		if i < 0 {
			continue
		}
		shown := err
		switch {
		case errors.Is(r.errs[i], context.DeadlineExceeded): // its own text names no cause
			shown = store.ErrUnavailable
		case r.status >= http.StatusInternalServerError:
			shown = r.errs[i] // the rest names hosts and tables, and is for the log
		}
		return problem{Status: r.status, Code: r.code, Detail: shown.Error()}
	}
	return problem{Status: http.StatusInternalServerError, Code: codeInternal, Detail: "see the server's log for this request_id"}
}

func problemOf(err error) problem {
	p := translate(err)
	p.Type = "about:blank"
	p.Title = http.StatusText(p.Status)

	if busy, ok := errors.AsType[*run.BusyError](err); ok {
		p.ActiveRunIDs = runIDs(busy.Active)
	}
	if held, ok := errors.AsType[*lease.HeldError](err); ok {
		p.Holder, p.ExpiresAt = &held.Lease.Holder, timestamp(held.Lease.ExpiresAt)
	}
	if full, ok := errors.AsType[*lease.FullError](err); ok {
		p.Scope, p.Limit, p.Active = full.Scope.Name, full.Scope.Limit, full.Active
	}
	if spent, ok := errors.AsType[*usage.BudgetError](err); ok {
		p.Scope, p.retryAfter = spent.Scope, spent.ResetsIn
	}
	return p
}

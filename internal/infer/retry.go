package infer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/store"
)

const (
	// retryInterval is the time before the database is tried again.
	retryInterval = 500 * time.Millisecond
	// commitTime is how long a commit is tried again, and lastCommitTime how long once a drain's time is up.
	commitTime     = time.Minute
	lastCommitTime = 3 * time.Second
)

// temporaryErrors may pass if the same transaction is tried again.
var temporaryErrors = []error{
	store.ErrUnavailable, store.ErrOutcomeUnknown, store.ErrLockTimeout, store.ErrLockLost, context.DeadlineExceeded,
}

func isTemporary(err error) bool {
	return slices.ContainsFunc(temporaryErrors, func(temporary error) bool { return errors.Is(err, temporary) })
}

// retry calls try until it succeeds, is refused, or ctx ends.
func retry(ctx context.Context, try func(context.Context) error) error {
	for {
		err := try(ctx)
		if !isTemporary(err) || !sleep(ctx, retryInterval) {
			return err
		}
	}
}

// persist is [retry] for a commit that must be made even if its call has been stopped.
func (s *Service) persist(commit func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), commitTime)
	defer cancel()
	defer context.AfterFunc(s.lifetime, func() {
		sleep(ctx, lastCommitTime)
		cancel()
	})()
	return retry(ctx, commit)
}

// sleep reports whether the delay passed before ctx ended.
func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}

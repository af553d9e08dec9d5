package batch_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/runctl/runctl/internal/batch"
)

type answer struct {
	keys []int
	err  error
}

// A desk is a Group with one slot, whose queries return their keys when told to.
type desk struct {
	*batch.Group[string, int, []int]
	finish chan error
}

func newDesk() desk {
	finish := make(chan error)
	return desk{batch.New(1, func(ctx context.Context, part string, keys []int) ([]int, error) {
		if part == "quick" {
			return keys, nil
		}
		select {
		case err := <-finish:
			return keys, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}), finish}
}

// ask returns once the call is waiting.
func (d desk) ask(ctx context.Context, part string, key int) <-chan answer {
	result := make(chan answer, 1)
	go func() {
		keys, err := d.Do(ctx, part, key)
		result <- answer{keys, err}
	}()
	synctest.Wait()
	return result
}

func want(t *testing.T, result <-chan answer, err error, keys ...int) {
	t.Helper()
	if got := <-result; !errors.Is(got.err, err) || !slices.Equal(got.keys, keys) {
		t.Errorf("got %v, want %v, %v", got, keys, err)
	}
}

func TestCallersShareOnlyAQueryThatHasNotStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, failed := newDesk(), errors.New("failed")
		first, second, third := d.ask(t.Context(), "slow", 1), d.ask(t.Context(), "slow", 2), d.ask(t.Context(), "slow", 3)
		want(t, d.ask(t.Context(), "quick", 4), nil, 4)
		d.finish <- nil
		want(t, first, nil, 1)
		d.finish <- failed
		want(t, second, failed, 2, 3)
		want(t, third, failed, 2, 3)
	})
}

func TestCallerWhoLeavesTakesNobodyAlong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk()
		ctx, cancel := context.WithCancel(t.Context())
		d.ask(t.Context(), "slow", 1)
		d.ask(ctx, "slow", 2) // it opens the batch
		leaves, stays := d.ask(ctx, "slow", 3), d.ask(t.Context(), "slow", 4)
		cancel()
		want(t, leaves, context.Canceled)
		d.finish <- nil
		d.finish <- nil
		want(t, stays, nil, 2, 3, 4)
	})
}

func TestSilentQueryEndsAndFreesItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk()
		running, queued := d.ask(t.Context(), "slow", 1), d.ask(t.Context(), "slow", 2)
		want(t, running, context.DeadlineExceeded)
		want(t, queued, context.DeadlineExceeded)
		later := d.ask(t.Context(), "slow", 3)
		d.finish <- nil
		want(t, later, nil, 3)
	})
}

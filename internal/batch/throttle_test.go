package batch_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runctl/runctl/internal/batch"
)

func TestThrottledQueriesTakeTheirPartOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const query, burst, span = 100 * time.Millisecond, 300 * time.Millisecond, time.Minute
		var busy time.Duration
		group := batch.New(1, func(context.Context, int, []int) (time.Time, error) {
			began := time.Now()
			time.Sleep(query)
			busy += query
			return began, nil
		})
		group.Throttle = batch.NewThrottle(10, burst)
		start := time.Now()
		for range burst / query {
			_, _ = group.Do(t.Context(), 0, 0)
		}
		if took := time.Since(start); took != burst {
			t.Errorf("a burst of %s took %s", burst, took)
		}
		var callers sync.WaitGroup
		for i := range 200 {
			callers.Go(func() {
				for time.Since(start) < span {
					asked := time.Now()
					if began, err := group.Do(t.Context(), i%2, i); err != nil || began.Before(asked) {
						t.Errorf("a call at %s got the query of %s, %v", asked, began, err)
						return
					}
				}
			})
		}
		callers.Wait()
		if took := time.Since(start); busy > took/10+burst+query {
			t.Errorf("queries took %s of %s", busy, took)
		}
	})
}

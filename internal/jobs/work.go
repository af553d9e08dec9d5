package jobs

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout/due"
)

const (
	// PollInterval is how often the index is read for other replicas' commits, and for
	// the delays and deadlines that have passed, while anyone waits for work.
	PollInterval = 100 * time.Millisecond
	// Commits have it read at once for waiting takes, but no more often than siteReadRate a second.
	siteReadRate, siteReadBurst = 50, 10
	// firstLook is how many ready entries show whether there is any work.
	firstLook = 8
)

// Look reads the first few ready entries of the installation, in one round trip, and sees to
// the deadlines that have come. Its page has only entries that a take can get.
func (s *Service) Look(ctx context.Context) (due.Page, error) {
	page, err := s.Index.FirstOfAll(ctx, firstLook)
	if page.Overdue {
		s.applyDeadlinesInBackground() // if that makes a session ready, its commit says so
	}
	page.Ready = slices.DeleteFunc(page.Due(), s.unusable)
	return page, err
}

// Ready returns at least the first n entries that takes can get on each site, or all that it has.
func (s *Service) Ready(ctx context.Context, n int) ([]due.Entry, error) {
	page, err := s.Index.Oldest(ctx, n+s.corrupt.Len())
	return slices.DeleteFunc(page.Due(), s.unusable), err
}

// RunningWakes returns the [due.WakeTag] of each woken job that is running. A job whose entry
// is corrupt and overdue is left out, as nothing would ever end it.
func (s *Service) RunningWakes(ctx context.Context) (map[string]bool, error) {
	running, err := s.Index.Running(ctx, math.MaxInt32)
	tags := make(map[string]bool, len(running))
	for _, e := range running {
		if !s.corrupt.Contains(e.Name) {
			tags[e.Wake] = true
		}
	}
	return tags, err
}

// readReadySites tells waiting takes which sites have work.
func (s *Service) readReadySites(ctx context.Context) (map[int64]bool, time.Duration) {
	_ = s.siteReads.Wait(ctx) // the read fails too if ctx has ended
	page, _ := s.Look(ctx)    // in an outage no site has any
	if page.Full {
		page.Ready, _ = s.Ready(ctx, 1)
	}
	sites := map[int64]bool{}
	for _, e := range page.Ready {
		sites[e.Site] = true
	}
	return sites, PollInterval
}

package stream

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
)

func TestFollowerReadsOnlyToCatchUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, keys, hub := time.Now(), []store.Key{{Name: "head"}}, watch.New(nil, nil)
		updates := make(chan control.Update, 1)
		sub := watch.NewFeeds(hub, func(int) ([]store.Key, watch.Reader[control.Update]) {
			return keys, func(context.Context) (control.Update, time.Duration) { return <-updates, 0 }
		}).Subscribe(0, func(control.Update) bool { return true })
		defer sub.Close()
		// at has the feed bring, at that second, the events in [from, to).
		at := func(second, from, to int, status run.Status) {
			time.AfterFunc(time.Duration(second)*time.Second, func() {
				latest := control.Update{Recent: control.Recent{Run: &run.Run{Events: to, Status: status}, From: from}}
				for position := from; position < to; position++ {
					latest.Recent.Events = append(latest.Recent.Events, run.Event{Position: position})
				}
				updates <- latest
				hub.Notify(keys)
			})
		}
		at(20, 1, 1, run.Running) // with no event, it does not put off the keep-alive
		at(31, 0, 3, run.Running)
		at(32, 5, 6, run.Running) // after a gap
		at(33, 6, 7, run.Completed)

		got := &recorder{began: began, ends: []int{1, 6}}
		err := follow(t.Context(), sub, got, got)
		want := []string{
			"0s reads", "0s sends 1 up to 1", "15s keeps alive", "20s sends 0 up to 1", "30s keeps alive", "31s sends 2 up to 3",
			"32s reads", "32s sends 3 up to 6", "33s sends 1 up to 7",
		}
		if err != nil || !slices.Equal(got.notes, want) {
			t.Errorf("got %q and %v, want %q", got.notes, err, want)
		}
	})
}

// A recorder is a follower whose reads end at given positions, and its stream.
type recorder struct {
	runFollower
	began time.Time
	ends  []int
	notes []string
}

func (r *recorder) note(what string) error {
	r.notes = append(r.notes, fmt.Sprint(time.Since(r.began), " ", what))
	return nil
}

func (r *recorder) read(context.Context) (control.Page, error) {
	page := control.Page{Events: make([]run.Event, r.ends[0]-r.next), Next: r.ends[0]}
	r.next, r.ends = r.ends[0], r.ends[1:]
	return page, r.note("reads")
}

func (r *recorder) Send(page control.Page) error {
	return r.note(fmt.Sprintf("sends %d up to %d", len(page.Events), page.Next))
}

func (r *recorder) KeepAlive() error { return r.note("keeps alive") }

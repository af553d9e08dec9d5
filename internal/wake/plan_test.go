package wake

import (
	"fmt"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout/due"
)

var now = time.Unix(1e9, 0)

// ready returns an entry for each of the sites, the oldest first.
func ready(sites ...int64) (entries []due.Entry) {
	for i, site := range sites {
		entries = append(entries, due.Entry{Name: fmt.Sprint("entry", i), Site: site, At: now.Add(time.Duration(i-60) * time.Second)})
	}
	return entries
}

func failed(site int64, inARow int, ago time.Duration) Failure {
	return Failure{Site: site, InARow: inARow, At: now.Add(-ago)}
}

func TestWhichSitesAreWoken(t *testing.T) {
	t.Parallel()
	open, job := Wake{Site: 1, SentAt: now}, Wake{Site: 1, Entry: "entry0"}
	for name, tc := range map[string]struct {
		row   State
		ready []due.Entry
		want  string
	}{
		"no work, no wake":                       {State{Limit: 2}, nil, "[]"},
		"no more wakes than ready sessions":      {State{Limit: 5, Wakes: []Wake{open}}, ready(1, 1), "[1]"},
		"no more than the limit":                 {State{Limit: 2}, ready(1, 1, 1), "[1 1]"},
		"sites share the permits":                {State{Limit: 3}, ready(2, 2, 2, 1, 1), "[2 1 2]"},
		"a site with no job goes first":          {State{Limit: 2, Wakes: []Wake{job}}, ready(1, 1, 2), "[2]"},
		"an entry that a job has used is stale":  {State{Limit: 2, Wakes: []Wake{job}}, ready(1), "[]"},
		"a failed site waits out its delay":      {State{Limit: 2, Failures: []Failure{failed(1, 3, 3*time.Second)}}, ready(1, 2), "[2]"},
		"and then gets one wake at a time":       {State{Limit: 5, Failures: []Failure{failed(1, 3, 4*time.Second)}}, ready(1, 1), "[1]"},
		"the delay is at most a minute":          {State{Limit: 1, Failures: []Failure{failed(1, 99, time.Minute)}}, ready(1), "[1]"},
		"failing sites leave a permit to others": {State{Limit: 2, Failures: []Failure{failed(1, 1, time.Minute), failed(2, 1, time.Hour)}}, ready(1, 2), "[2]"},
		"a site that has recovered is as others": {State{Limit: 2, Failures: []Failure{failed(1, 0, 0)}}, ready(1, 1), "[1 1]"},
	} {
		var sites []int64
		for _, w := range tc.row.Open(now, tc.ready, func() string { return "id" }) {
			sites = append(sites, w.Site)
		}
		if got := fmt.Sprint(sites); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAWakeFailsOnlyIfItsWorkStillWaits(t *testing.T) {
	t.Parallel()
	sent := now.Add(-time.Second)
	row := State{Limit: 9, Wakes: []Wake{
		{ID: "a", Site: 1, SentAt: sent}, {ID: "b", Site: 1, SentAt: sent}, {ID: "taken by another", Site: 2, SentAt: sent},
		{ID: "silent", Site: 3, SentAt: now.Add(-life)}, {ID: "open", Site: 4, SentAt: sent},
	}}
	row.Close(now, ready(1, 1, 3, 4), map[string]string{"a": "503", "b": "503", "taken by another": "204"})
	var got []string
	for _, f := range row.Failures {
		got = append(got, fmt.Sprint(f.Site, " ", f.InARow, " ", f.Cause))
	}
	if want := fmt.Sprint([]string{"1 1 503", "3 1 " + noAnswer}); fmt.Sprint(got) != want {
		t.Errorf("the failures are %q, want %s", got, want)
	}
	if free := row.Free(); free != 8 {
		t.Errorf("%d permits are free, want 8", free)
	}
}

func TestAClosedWakeGetsAPermitOnlyIfJobsHaveLeftOne(t *testing.T) {
	t.Parallel()
	row := State{Limit: 1, Wakes: []Wake{{ID: "a", Site: 1, SentAt: now, Closed: true}, {ID: "b", Site: 1, SentAt: now}}}
	if first, second := row.Redeem("a", 1, now, "entry"), row.Redeem("b", 1, now, "entry"); first != nil || second == nil {
		t.Errorf("the takes got %v and %v", first, second)
	}
}

func TestASiteWithAJobThatContinuesGoesFirst(t *testing.T) {
	t.Parallel()
	row, entries := State{Limit: 1}, ready(1, 2)
	entries[1].Continues = true
	if opened := row.Open(now, entries, func() string { return "id" }); len(opened) != 1 || opened[0].Site != 2 {
		t.Errorf("the wakes are %v", opened)
	}
}

// A plan that cost the limit times the ready sessions for each wake would outlast the test's timeout.
func TestAHighLimitIsSharedEvenly(t *testing.T) {
	t.Parallel()
	var sites []int64
	for i := range int64(20 * 1000) {
		sites = append(sites, 1+i/1000)
	}
	row, wakes := State{Limit: 1000}, map[int64]int{}
	for _, w := range row.Open(now, ready(sites...), func() string { return "id" }) {
		wakes[w.Site]++
	}
	for site := range int64(20) {
		if wakes[site+1] != 50 {
			t.Fatalf("the sites got %v", wakes)
		}
	}
}

func TestWakesExpireAndFailAfterTheClockStepsBack(t *testing.T) {
	t.Parallel()
	row := State{Limit: 1, Wakes: []Wake{{ID: "a", Site: 1, SentAt: now}}, Failures: []Failure{failed(1, 1, time.Minute)}}
	row.Close(now.Add(-time.Hour), ready(1), nil)
	if row.Free() != 1 || row.Failing(1).InARow != 2 {
		t.Errorf("the row is %+v", row)
	}
}

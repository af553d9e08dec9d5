package fault

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// workloads are taken in turn.
var workloads = []func(rig *Rig, n uint64) error{queueRound, runRound, leaseRound, sharedLeaseRound}

// A Summary is what a [Rig.Run] did.
type Summary struct {
	// Answered, Retried and Unknown count HTTP calls: those that got a final
	// answer, those that surely did nothing, and those that may have.
	Answered, Retried, Unknown int64
	Histories                  int64
	Faults                     map[string]int
	// Recoveries has the times that [Rig.Recover] took.
	Recoveries []time.Duration
	Took       time.Duration
}

// Rate returns the answered calls a second.
func (s Summary) Rate() float64 { return float64(s.Answered) / s.Took.Seconds() }

// SlowestRecovery returns the longest of the Recoveries.
func (s Summary) SlowestRecovery() time.Duration {
	return slices.Max(append(slices.Clone(s.Recoveries), 0))
}

func (s Summary) String() string {
	var faults strings.Builder
	total := 0
	for _, name := range slices.Sorted(maps.Keys(s.Faults)) {
		total += s.Faults[name]
		fmt.Fprintf(&faults, "\n%6d  %s", s.Faults[name], name)
	}
	text := fmt.Sprintf("%d calls answered in %s (%.0f a second), %d more to be retried, %d with an unknown outcome\n%d histories checked, under %d faults",
		s.Answered, s.Took.Round(time.Second), s.Rate(), s.Retried, s.Unknown, s.Histories, total) + faults.String()
	if len(s.Recoveries) > 0 {
		text += fmt.Sprintf("\nslowest of %d recoveries: %s", len(s.Recoveries), s.SlowestRecovery().Round(time.Millisecond))
	}
	return text
}

// Run plays rounds until calls have been answered, and meanwhile injects each
// fault so many times, in a seeded order and spread over those calls. It ends
// the test at the first history that the model rejects.
func (r *Rig) Run(calls int64, times int, faults []Fault) Summary {
	r.t.Helper()
	r.summary = Summary{Faults: map[string]int{}}
	for i := range r.tries {
		r.tries[i].Store(0)
	}
	began, first := time.Now(), r.started.Load()
	stop := r.play()
	defer stop()

	plan := slices.Repeat(faults, times)
	r.rand.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	for i, fault := range plan {
		r.reach(calls * int64(i+1) / int64(len(plan)+1))
		fault.Inject(r)
		r.summary.Faults[fault.Name]++
		r.Settle()
	}
	r.reach(calls)
	stop()

	s := r.summary
	s.Answered, s.Retried, s.Unknown = r.tries[answered].Load(), r.tries[nothing].Load(), r.tries[unknown].Load()
	s.Histories, s.Took = int64(r.started.Load()-first), time.Since(began)
	return s
}

// reach waits until so many calls have been answered.
func (r *Rig) reach(calls int64) {
	for done := r.tries[answered].Load(); done < calls; done = r.tries[answered].Load() {
		r.await("a call to be answered", func() bool { return r.tries[answered].Load() > done })
	}
}

// play runs rounds, one after another in each lane, until stop has returned.
func (r *Rig) play() (stop func()) {
	var stopped atomic.Bool
	var lanes sync.WaitGroup
	for lane := range r.progress {
		lanes.Go(func() {
			for !stopped.Load() && !r.t.Failed() {
				n := r.started.Add(1)
				// Once the test has failed, clients drop their calls, and their histories mean nothing.
				if err := workloads[n%uint64(len(workloads))](r, n); err != nil && !r.t.Failed() {
					r.t.Errorf("seed %d, round r%d: %v", r.Seed, n, err)
				}
				r.progress[lane].Add(1)
			}
		})
	}
	return func() {
		stopped.Store(true)
		lanes.Wait()
	}
}

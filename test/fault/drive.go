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

// A workload plays one round.
type workload func(rig *Rig, n uint64) error

// workloads are taken in turn.
func (r *Rig) workloads() []workload {
	all := []workload{queueRound, runRound, leaseRound, slotRound}
	if !r.onSQLite() {
		all = append(all, sharedLeaseRound)
	}
	if r.onWordPress() {
		all = append(all, jobRound, jobRound, jobRound, handoverRound)
	}
	return all
}

// A Summary is what a [Rig.Run] did.
type Summary struct {
	// Answered, Retried and Unknown count HTTP calls: those that got a final
	// answer, those that surely did nothing, and those that may have.
	Answered, Retried, Unknown int64
	// Checked counts the answers that a model has judged, in so many Histories.
	Checked, Histories int64
	// Conversations counts what was checked of the woken workers' work, such as "messages completed".
	Conversations map[string]int
	Faults        map[string]int
	// Recoveries has the times that [Rig.Recover] took.
	Recoveries []time.Duration
	// WakeGaps has the times from the kill of a replica that owed a wake to the site's next wake.
	WakeGaps []time.Duration
	Took     time.Duration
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
	text := fmt.Sprintf("%d calls answered in %s (%.0f a second), %d more to be retried, %d with an unknown outcome\n%d calls checked in %d histories, under %d faults",
		s.Answered, s.Took.Round(time.Second), s.Rate(), s.Retried, s.Unknown, s.Checked, s.Histories, total) + faults.String()
	if len(s.Recoveries) > 0 {
		text += fmt.Sprintf("\nslowest of %d recoveries: %s", len(s.Recoveries), s.SlowestRecovery().Round(time.Millisecond))
	}
	if len(s.WakeGaps) > 0 {
		text += fmt.Sprintf("\nlongest of %d waits for a wake that a killed replica owed: %s", len(s.WakeGaps), slices.Max(s.WakeGaps).Round(time.Millisecond))
	}
	for _, what := range slices.Sorted(maps.Keys(s.Conversations)) {
		text += fmt.Sprintf("\n%6d  %s", s.Conversations[what], what)
	}
	return text
}

// Run plays rounds until so many calls have been checked, and meanwhile injects each
// fault so many times, in a seeded order and spread over those calls. It ends
// the test at the first history that the model rejects. After the last fault, it
// waits for every message that woken workers were left to answer.
func (r *Rig) Run(calls int64, times int, faults []Fault) Summary {
	r.t.Helper()
	r.summary = Summary{Faults: map[string]int{}}
	for i := range r.tries {
		r.tries[i].Store(0)
	}
	r.checked.Store(0)
	began, first := time.Now(), r.started.Load()
	stop := r.play()
	defer stop()

	plan := slices.Repeat(faults, times)
	r.rand.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	for i, fault := range plan {
		r.reach(calls * int64(i+1) / int64(len(plan)+1))
		r.t.Logf("%s %s, after %d calls", time.Now().Format(clock), fault.Name, r.checked.Load())
		fault.Inject(r)
		r.summary.Faults[fault.Name]++
		r.Settle()
	}
	r.reach(calls)
	stop()

	s := r.summary
	s.Answered, s.Retried, s.Unknown = r.tries[answered].Load(), r.tries[nothing].Load(), r.tries[unknown].Load()
	s.Checked, s.Histories, s.Took = r.checked.Load(), int64(r.started.Load()-first), time.Since(began)
	if r.site != nil && !r.t.Failed() {
		var err error
		s.Conversations, err = r.site.log.close()
		if err != nil {
			r.t.Errorf("seed %d: %v", r.Seed, err)
		}
	}
	return s
}

// reach waits until so many calls have been checked.
func (r *Rig) reach(calls int64) {
	for done := r.checked.Load(); done < calls; done = r.checked.Load() {
		r.await("a history to be checked", func() bool { return r.checked.Load() > done })
	}
}

// play runs rounds, one after another in each lane, until stop has returned.
// Conversations take seconds, so they have lanes that [Rig.Settle] does not wait for.
func (r *Rig) play() (stop func()) {
	var stopped atomic.Bool
	var lanes sync.WaitGroup
	repeat := func(progress *atomic.Int64, workloads ...workload) {
		lanes.Go(func() {
			for !stopped.Load() && !r.t.Failed() {
				n := r.started.Add(1)
				// Once the test has failed, clients drop their calls, and their histories mean nothing.
				if err := workloads[n%uint64(len(workloads))](r, n); err != nil && !r.t.Failed() {
					r.t.Errorf("seed %d, round r%d: %v", r.Seed, n, err)
				}
				progress.Add(1)
			}
		})
	}
	for lane := range r.progress {
		repeat(&r.progress[lane], r.workloads()...)
	}
	for i := 0; i < conversations && r.hasJobs(); i++ {
		repeat(new(atomic.Int64), conversationRound)
	}
	return func() {
		stopped.Store(true)
		lanes.Wait()
	}
}

package main

import "fmt"

// A trial is a named measurement that can be repeated.
type trial struct {
	name string
	run  func() (sample, error)
}

// interleave runs every trial once, and then all again, so that a noisy minute
// touches each of them.
func (l *lab) interleave(r *report, trials []trial) error {
	for repeat := range l.repeats {
		for _, t := range trials {
			s, err := t.run()
			if err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			r.add(t.name, s)
			progress("%d/%d %s: %.0f calls/s, p50 %s", repeat+1, l.repeats, t.name, s.rate, millis(s.p50))
		}
	}
	return nil
}

// compare adds repeats of callers that take turns.
func (l *lab) compare(r *report, rounds int, names []string, callers ...caller) error {
	samples, err := alternate(rounds, callers...)
	for i, s := range samples {
		r.add(names[i], s)
		progress("%s: p50 %s", names[i], millis(s.p50))
	}
	return err
}

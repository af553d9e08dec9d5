package main

import (
	"errors"
	"fmt"
)

// manySites shows what callers lose by being on different sites, whose calls cannot share statements.
func (l *lab) manySites(r *report) error {
	const spread, together = "64 callers on 64 sites, 2 ms away", "64 callers on one site, 2 ms away"
	s, err := l.newNetwork("sites", crowd, crowd)
	if err != nil {
		return err
	}
	replica, _, err := s.serveFarAway()
	if err != nil {
		return err
	}
	defer replica.stop()

	load := func(place func(caller int) (site, session int)) func() (sample, error) {
		return func() (sample, error) {
			// A run can be read only on its own site, so each caller keeps its own account.
			accounts := make([]*workload, crowd)
			result, err := drive(l.duration, many(crowd, func(i int) caller {
				site, session := place(i)
				accounts[i] = newWorkload(replica)
				c := accounts[i].client()
				c.identity = asUser(1, site)
				return accounts[i].cycleIn(c, func() string { return fmt.Sprint("s-", session) })
			}), l.metered(replica)...)
			return result, errors.Join(err, inParallel(crowd, func(i int) error { return accounts[i].verify() }))
		}
	}
	err = l.interleave(r, []trial{
		{spread, load(func(i int) (int, int) { return i + 1, 1 })},
		{together, load(func(i int) (int, int) { return 1, i + 1 })},
	})
	if err == nil {
		r.atLeast("64 callers on 64 sites against one site, 2 ms away", spread, together, 0.6)
	}
	return err
}

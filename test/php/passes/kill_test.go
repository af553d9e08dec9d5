package passes_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

const program = "A s B ? C o D"

// What a kill at a point changes. At every other point, it changes nothing.
var afterKill = map[string]struct{ effects, reply string }{
	"the end of s":               {"s s o", "AsBCoD"},
	"the reply to steps o begun": {"s", "AsBCuD"},
	"the start of o":             {"s", "AsBCuD"},
	"the end of o":               {"s o", "AsBCuD"},
}

func TestAKilledWorkersNextAttemptRepeatsNothing(t *testing.T) {
	killAtEachPoint(t, 2, order{Program: program}, (*page).awaitNextAttempt)
}

func TestRegenerateRepeatsNothing(t *testing.T) {
	killAtEachPoint(t, 1, order{Program: program}, (*page).regenerate)
}

func TestRetryRepeatsNothingThoughTheHandlerCatchesThrowable(t *testing.T) {
	killAtEachPoint(t, 1, order{Program: program, CatchAll: true}, (*page).pressRetry)
}

// killAtEachPoint sends a message for each point, and kills its worker there. With one
// attempt, that fails the message.
func killAtEachPoint(t *testing.T, attempts int, o order, revive recovery) {
	t.Helper()
	EachRows(t, func(t *testing.T, env *Env) {
		env.Config.MaxAttempts = attempts
		s := startSite(t, env)
		for _, point := range pointsOf(t, s) {
			want, changed := afterKill[point]
			if !changed {
				want.effects, want.reply = "s o", "AsBCoD"
			}
			p, killing := s.newPage(t), o
			killing.KillAt = point
			reply := p.playOut(t, killing, revive)
			effects := strings.Join(s.worker.saidAfter("effect "), " ")
			killed := slices.Contains(s.worker.said, "end killed")
			if !killed || reply != want.reply || effects != want.effects || p.approvals != 1 {
				t.Errorf("at %s: killed %v, the reply %q, the effects %q and %d approvals; want %+v and one approval",
					point, killed, reply, effects, p.approvals, want)
			}
		}
		WantNoRows(t, env, "step")
	})
}

// pointsOf returns the points that the program passes when nothing goes wrong.
func pointsOf(t *testing.T, s *site) []string {
	t.Helper()
	s.newPage(t).playOut(t, order{Program: program}, nil)
	points := slices.Compact(slices.Sorted(slices.Values(s.worker.saidAfter("at "))))
	for point := range afterKill {
		if !slices.Contains(points, point) {
			t.Fatalf("%q is not among the points %q", point, points)
		}
	}
	return points
}

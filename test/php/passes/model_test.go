package passes_test

import (
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/model/modeltest"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestAKilledWorkerRepeatsNoFinishedModelCall(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		s := startSite(t, env)
		for _, kill := range []order{
			{Program: "A i B", KillAt: "the reply to infer"},
			{Program: "A i B", KillAt: "the reply to take i"},
			{Program: "A i B", KillAt: "B"},
			{Program: "A w B", KillAt: "B"},
		} {
			before := len(s.model.Requests())
			reply := s.newPage(t).playOut(t, kill, (*page).awaitNextAttempt)
			calls, kills := len(s.model.Requests())-before, len(s.worker.saidAfter("end killed"))
			if want := strings.ReplaceAll(kill.Program, " ", ""); reply != want || calls != 1 || kills != 1 {
				t.Errorf("%+v: the reply %q, after %d calls and %d kills", kill, reply, calls, kills)
			}
		}
	})
}

func TestStopEndsAModelCallThatAWorkerWaitsFor(t *testing.T) {
	t.Parallel()
	s := startSite(t, SQLite(t))
	gate := modeltest.NewGate()
	s.model.Script(modeltest.Reply{Text: []string{"a", "b"}, Gate: gate, GateAfter: 1})
	p := s.newPage(t)
	s.worker.begin(t, order{Program: "w o B", Model: s.model.ChatURL(), CatchAll: true})
	gate.Reached(t)

	p.browser().Post("/v1/runs/"+p.turns().Text("turns.0.run_id")+"/cancel", nil).Want(200)
	gate.Abandoned(t)
	s.worker.await(t, "end worked")
	p.turns().Has("turns.0.status", "cancelled")
	if effects := s.worker.saidAfter("effect "); len(effects) > 0 {
		t.Errorf("after Stop, the handler had the effects %q", effects)
	}
}

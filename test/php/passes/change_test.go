package passes_test

import (
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestAChangedHandlerEndsAndLosesNoOutput(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		s := startSite(t, env)
		for _, change := range []struct{ old, killAt, new, reply string }{
			{old: "A ? B", new: "A s ? B", reply: "AsB"},
			{old: "A ? B", new: "A ? s B", reply: "AsB"},
			{old: "A s ? B", new: "A ? B", reply: "AsB"},
			{old: "A ? B", new: "A B", reply: "AB"},
			{old: "A o ? B", new: "A o B t C", reply: "AoBtC"},
			{old: "A i B", new: "A j i B", reply: "AjiB"},
			{old: "A i B", new: "A B", reply: "AB"},
			{old: "A s B", killAt: "B", new: "A t ? s B", reply: "AtsB"},
			{old: "A s o B", killAt: "B", new: "A o B", reply: "AoB"},
		} {
			p := s.newPage(t)
			p.work(t, order{Program: change.old, KillAt: change.killAt})
			reply := p.playOut(t, order{Program: change.new, CatchAll: true}, (*page).awaitNextAttempt)
			if reply != change.reply {
				t.Errorf("%+v: the reply is %q", change, reply)
			}
		}
	})
}

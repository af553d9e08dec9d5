// Package upgrade runs the release that wrote format 1 and this checkout on one
// database, as real processes. It shows what an operator can rely on during an
// upgrade, even one that leaves an old replica running.
package upgrade

import (
	"flag"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/proc"
)

var enabled = flag.Bool("upgrade", false, "run TestUpgrade")

var databases = map[string]func(testing.TB) *Env{"sqlite": SQLite, "mysql": MySQL}

func TestUpgrade(t *testing.T) {
	if !*enabled {
		t.Skip("run make test-upgrade")
	}
	source, oldBinary := buildOldRelease(t)
	t.Run("released PHP client passes its tests", func(t *testing.T) {
		t.Parallel()
		testReleasedClient(t, source)
	})
	forRows := map[string]func(*testing.T, *deployment){
		"waiting messages are answered":           waitingMessagesAreAnswered,
		"workspace's messages wait for a call":    workspaceMessagesWaitForACall,
		"stream shows the latest and active runs": streamShowsLatestAndActiveRuns,
	}
	for name, check := range forRows {
		for database, open := range databases {
			t.Run(name+"/"+database, func(t *testing.T) {
				t.Parallel()
				check(t, &deployment{t: t, env: open(t), layout: layout.RowsName, oldBinary: oldBinary})
			})
		}
	}
	for name, check := range map[string]func(*testing.T, *deployment){
		"old data opens whole":                  oldDataOpensWhole,
		"old sweeper deletes nothing":           oldSweeperDeletesNothing,
		"old sweeper keeps work past retention": oldSweeperKeepsWorkPastRetention,
		"old replica refuses changed sessions":  oldReplicaRefusesChangedSessions,
		"old binary refuses to start":           oldBinaryRefusesToStart,
	} {
		for database, open := range databases {
			for _, layoutName := range []string{layout.RowsName, layout.AgentsAPIName} {
				t.Run(name+"/"+database+"/"+layoutName, func(t *testing.T) {
					t.Parallel()
					check(t, &deployment{t: t, env: open(t), layout: layoutName, oldBinary: oldBinary})
				})
			}
		}
	}
}

func oldDataOpensWhole(t *testing.T, d *deployment) {
	old := d.startOld()
	s := writeSession(old.Client, "s")
	want := append(s.readActive(old.Client), s.readFinished(old.Client)...)
	old.process.Stop()
	d.wantNoFault()

	current := d.startNew()
	wantSame(t, append(s.readActive(current.Client), s.readFinished(current.Client)...), want)
	s.complete(current.Client)
	d.wantNoFault()
}

// writeMixed starts the new replica beside the old. It returns a session in the
// old format, one with rows of both formats, and one in the new format.
func writeMixed(d *deployment, old *replica) (current *replica, untouched, changed, created *session) {
	untouched, changed = writeSession(old.Client, "untouched"), writeSession(old.Client, "changed")
	current = d.startNew()
	changed.change(current.Client)
	return current, untouched, changed, writeSession(current.Client, "created")
}

func oldSweeperDeletesNothing(t *testing.T, d *deployment) {
	old := d.startOld("--sweep-interval=20ms")
	current, untouched, changed, created := writeMixed(d, old)
	sessions := []*session{untouched, changed, created}
	read := func() (replies []*Reply) {
		for _, s := range sessions {
			replies = append(append(replies, s.readActive(current.Client)...), s.readFinished(current.Client)...)
		}
		return replies
	}
	want := read()
	old.awaitSweepsAfter(time.Now())
	wantSame(t, read(), want)
	d.wantNoFault()
	for _, s := range sessions {
		s.complete(current.Client)
	}
}

// A sweeper looks harder at rows that are past its retention. It may then delete
// finished runs, but nothing that an active run needs.
func oldSweeperKeepsWorkPastRetention(_ *testing.T, d *deployment) {
	const retention = time.Second
	old := d.startOld("--sweep-interval=20ms", "--retention="+retention.String())
	current, untouched, changed, created := writeMixed(d, old)
	old.awaitSweepsAfter(time.Now().Add(retention + time.Second)) // some rows count in whole seconds
	d.wantNoFault()
	for _, s := range []*session{untouched, changed, created} {
		s.readActive(current.Client)
		s.complete(current.Client)
	}
}

func oldReplicaRefusesChangedSessions(t *testing.T, d *deployment) {
	old := d.startOld()
	current, _, changed, created := writeMixed(d, old)
	before := d.rows()
	for _, s := range []*session{changed, created} {
		for _, reply := range s.tryEveryCall(old.Client) {
			reply.Refused(409, "state_corrupt")
		}
	}
	after := d.rows()
	either := maps.Clone(before)
	maps.Copy(either, after)
	for name := range either {
		if before[name] != after[name] {
			t.Errorf("the old replica changed %s\nfrom %.300q\n  to %.300q", name, before[name], after[name])
		}
	}
	if t.Failed() {
		return
	}
	for _, s := range []*session{changed, created} {
		s.readActive(current.Client)
		s.complete(current.Client)
	}
}

func oldBinaryRefusesToStart(t *testing.T, d *deployment) {
	d.startOld().process.Stop()
	d.startNew().process.Stop()
	before := d.rows()
	_, err := proc.TryStart(t, d.oldBinary, d.serveArgs()...)
	if err == nil || !strings.Contains(err.Error(), "marker") {
		t.Errorf("the old binary's start gave the error %v, want one about the marker", err)
	}
	if !maps.Equal(d.rows(), before) {
		t.Error("the old binary wrote to the database")
	}
}

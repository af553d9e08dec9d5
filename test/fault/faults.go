package fault

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/runctl/runctl/internal/testdb"
)

// A Fault breaks something, and returns when that has been put right.
type Fault struct {
	Name   string
	Inject func(*Rig)
}

// Faults returns those that fit the rig, and need no control of the database's process.
func (r *Rig) Faults() []Fault {
	faults := []Fault{
		{Name: "kill -9 of a replica", Inject: func(r *Rig) { r.anyReplica().restart(r.t) }},
		{Name: "replica frozen past --lock-ttl", Inject: freeze},
	}
	if r.hasJobs() {
		faults = slices.Concat(faults, jobFaults(), modelFaults())
	}
	if r.onSQLite() {
		return faults
	}
	up, down := func(w *wire) *tap { return w.up }, func(w *wire) *tap { return w.down }
	return append(faults, []Fault{
		{Name: "replica frozen until others have taken its calls", Inject: hang},
		{Name: "connections cut inside a transaction", Inject: cutting(down, isInsideTransaction, false)},
		{Name: "connections cut before COMMIT arrives", Inject: cutting(up, isCommit, false)},
		{Name: "connections cut during COMMIT", Inject: cutting(up, isCommit, true)},
		{Name: "connections cut after COMMIT, before its reply", Inject: cutting(down, endsTransaction, false)},
		{Name: "added latency", Inject: delay},
		{Name: "idle connections killed", Inject: killIdle},
	}...)
}

// KillDatabase is kill -9 of the server, and its recovery from the crash.
func KillDatabase(server *testdb.Server) Fault {
	return Fault{Name: "kill -9 of the database", Inject: func(r *Rig) {
		if err := server.Restart(); err != nil {
			r.t.Fatal(err)
		}
		r.Recover()
	}}
}

// ReadOnly has the server refuse writes for a while. The rig's account must be one that
// read_only holds back, and admin must be one that can set it.
func ReadOnly(admin *sqlx.DB) Fault {
	return Fault{Name: "database read-only", Inject: func(r *Rig) {
		set := func(value string) {
			r.await("read_only to be set", func() bool {
				_, err := admin.Exec("SET GLOBAL read_only=" + value) // another fault may have ended this connection
				return err == nil
			})
		}
		set("ON")
		refused := r.tries[nothing].Load()
		r.await("calls to be refused", func() bool { return r.tries[nothing].Load() >= refused+100 })
		set("OFF")
		r.Recover()
	}}
}

func (r *Rig) signal(rep *replica, sig syscall.Signal) {
	if err := rep.server.Process.Signal(sig); err != nil {
		r.t.Fatalf("a replica has died: %v\n%s", err, rep.server.Log())
	}
}

// freeze thaws a replica after its locks have been taken from it, and either
// just before or just after its clients give up.
func freeze(r *Rig) {
	rep := r.anyReplica()
	r.signal(rep, syscall.SIGSTOP)
	defer r.signal(rep, syscall.SIGCONT)
	// The fault is this length of real time, which other processes measure.
	time.Sleep(lockTTL + []time.Duration{lockTTL / 2, clientTimeout - lockTTL + backoff}[r.rand.IntN(2)])
}

// hang shows that a replica that never wakes keeps no lock.
func hang(r *Rig) {
	rep := r.anyReplica()
	r.signal(rep, syscall.SIGSTOP)
	defer r.signal(rep, syscall.SIGCONT)
	defer rep.shun()()
	r.Settle()
}

// cutting cuts some of every replica's connections.
func cutting(side func(*wire) *tap, at func([]byte) bool, deliver bool) func(*Rig) {
	return func(r *Rig) {
		c := &cut{at: at, deliver: deliver}
		for _, rep := range r.replicas {
			side(rep.wire).cut.Store(c)
			defer side(rep.wire).cut.Store(nil)
		}
		r.await("connections to be cut", func() bool { return c.made.Load() >= 25 })
	}
}

func delay(r *Rig) {
	w := r.anyReplica().wire
	for _, side := range []*tap{w.up, w.down} {
		side.latency.Store(int64(40 * time.Millisecond))
		defer side.latency.Store(0)
	}
	time.Sleep(time.Second) // the fault's duration
}

// killIdle kills connections that are between statements, in a transaction or not.
func killIdle(r *Rig) {
	db := r.anyReplica().direct
	r.await("an idle connection", func() bool {
		var ids []int64
		// This may meet a connection that was itself killed, and is then tried again.
		_ = db.Select(&ids, "SELECT id FROM information_schema.processlist WHERE command='Sleep' AND db=DATABASE()")
		for _, id := range ids {
			_, _ = db.Exec(fmt.Sprint("KILL ", id)) // it may have gone
		}
		return len(ids) > 0
	})
}

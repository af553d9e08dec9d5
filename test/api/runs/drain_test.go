package runs_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// raceRounds shares some rounds of a race among lanes, each with a session of
// its own. A round's name is free for use as a run id. The layouts in which all
// sessions share one lock get a tenth of the rounds.
func raceRounds(t *testing.T, c *Chat, rounds int, round func(session, name string)) {
	const lanes = 20
	if c.Env.DB.DriverName() != "mysql" || c.Env.Config.Layout != "rows" {
		rounds /= 10
	}
	Together(lanes, func(lane int) {
		session := fmt.Sprint("s", lane)
		c.Open(session)
		for i := lane; i < rounds && !t.Failed(); i += lanes {
			round(session, fmt.Sprint("r", i))
		}
	})
}

func TestEnqueueRacingADrainedFinishStrandsNoMessage(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		var seen, told atomic.Int64
		raceRounds(t, c, 2000, func(session, run string) {
			// The interrupt ends a run that the last round's message kept going.
			c.A.Post("/v1/runs", Obj{"session_id": session, "run_id": run, "claim_token": "t", "on_busy": "interrupt"}).Want(201)
			replies := Race(
				func() *Reply { return c.B.Post("/v1/sessions/"+session+"/messages", Obj{"message": run}).Want(202) },
				func() *Reply { return c.A.Post("/v1/runs/"+run+"/finish", Obj{"claim_token": "t", "if_drained": true}) },
			)
			if sent, finish := replies[0], replies[1]; sent.At("run_active") == true {
				finish.Refused(409, "queue_not_empty")
				seen.Add(1)
			} else {
				finish.Want(200)
				told.Add(1)
			}
			c.B.Post("/v1/sessions/"+session+"/claim", nil).Has("messages.*.message", []string{run})
		})
		t.Logf("the worker saw the message %d times, and the sender was told %d times", seen.Load(), told.Load())
	})
}

func TestCancelRacingFinishGivesOneFinalStatus(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		var round atomic.Int64
		raceRounds(t, c, 200, func(session, run string) {
			c.Start(session, run)
			path, events := "/v1/runs/"+run, []string{"run_started"}
			if round.Add(1)%2 == 0 { // cancel ends a paused run itself
				c.A.Post(path+"/heartbeat", Obj{"claim_token": "t", "status": "approval_required"}).Want(200)
				events = append(events, "status_changed")
			}
			replies := Race(
				func() *Reply { return c.A.Post(path+"/finish", Obj{"claim_token": "t"}) },
				func() *Reply { return c.B.Post(path+"/finish", Obj{"claim_token": "t", "status": "failed"}) },
				func() *Reply { return c.B.Post(path+"/cancel", nil).Want(200) },
			)
			final := c.A.Get(path)
			for i, status := range []string{"completed", "failed"} {
				if status == final.Text("status") {
					replies[i].Want(200)
				} else {
					replies[i].Refused(409, "run_finished")
				}
			}
			cancel := replies[2].Has("cancelled", final.At("cancelled"))
			if cancel.Text("status") != "cancelling" {
				final.Has("status", cancel.Text("status"))
			}
			if cancel.At("cancelled") == true {
				events = append(events, "cancel_requested")
			}
			c.A.Get(path+"/events").Has("events.*.type", append(events, "run_finished"))
		})
	})
}

func TestRacingStartsThatRejectOrEnqueueAdmitOneRun(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		raceRounds(t, c, 100, func(session, _ string) {
			for loser, body := range map[int]Obj{
				409: {"session_id": session, "claim_token": "t", "on_busy": "reject"},
				202: {"session_id": session, "claim_token": "t", "on_busy": "enqueue", "message": "hi"},
			} {
				onA, onB := func() *Reply { return c.A.Post("/v1/runs", body) }, func() *Reply { return c.B.Post("/v1/runs", body) }
				var admitted []string
				for _, reply := range Race(onA, onB, onA, onB) {
					if reply.Status == 201 {
						admitted = append(admitted, reply.Text("run_id"))
					} else {
						reply.Want(loser)
					}
				}
				if len(admitted) != 1 {
					t.Errorf("on_busy %s admitted %v", body["on_busy"], admitted)
					return
				}
				c.Finish(admitted[0])
			}
			c.A.Post("/v1/sessions/"+session+"/claim", nil).Has("messages.*.message", []string{"hi", "hi", "hi", "hi"})
		})
	})
}

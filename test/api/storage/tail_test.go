package storage_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestAReplyWritesLittleToTheBinaryLog(t *testing.T) {
	t.Parallel()
	private, err := testdb.Start(testdb.Options{Binary: testdb.Tool(t, "mariadbd"), Args: []string{"--log-bin=binlog", "--binlog-format=ROW"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(private.Stop)
	env := On(t, testdb.NewOn(t, private.DSN("")))
	env.Config.CreateTable = true
	c := NewChat(t, env)
	logged := func() (position int) {
		var ignored any
		if err := env.DB.QueryRow("SHOW MASTER STATUS").Scan(&ignored, &position, &ignored, &ignored); err != nil {
			t.Fatal(err)
		}
		return position
	}
	for _, queued := range []int{0, 999} {
		Submit(c.A, "s", "hello")
		RaceN(queued, func(int) *Reply {
			return c.A.Post("/v1/sessions/s/messages", Obj{"message": "later", "without_run": true}).Want(202)
		})
		before := logged()
		job := c.Take("hello", 1)
		for seq := range 200 {
			job.Call("events", Obj{"type": "delta", "message": "ten bytes ", "writer": "w", "seq": seq}).Want(201)
		}
		job.End("completed")
		size := logged() - before
		t.Logf("%d bytes with %d messages queued", size, queued)
		if size > 1_000_000 {
			t.Errorf("with %d messages queued, 2 KB in 200 events wrote %d bytes to the binary log", queued, size)
		}
	}
	WantNoRows(t, env, "tail", "event")
	if chunks := RowNames(t, env, "chunk"); len(chunks) != 2*3 {
		t.Errorf("two replies left %d chunks", len(chunks))
	}
}

// Two runs of one session compete for its tail, among other changes to them and to the head.
func TestEventsReadBackAsTheyWereAppended(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		random := rand.New(rand.NewPCG(24, 1))
		type writer struct{ run, name string }
		runs, next, want := []string{"a", "b"}, map[writer]int{}, map[string][]any{}
		for _, run := range runs {
			c.Start("s", run)
		}
		for i := range 300 {
			run := runs[random.IntN(8)/7]
			w := writer{run, fmt.Sprint("w", random.IntN(8)/7)}
			event := Obj{"claim_token": "t", "type": "delta", "message": fmt.Sprint("é\"", i), "writer": w.name, "seq": next[w]}
			switch random.IntN(40) {
			case 0:
				c.A.Post("/v1/runs/"+run+"/heartbeat", Obj{"claim_token": "t"}).Want(200)
			case 1:
				c.Send("s", "later")
			case 2:
				c.Env.Advance(time.Second)
			case 3:
				event["type"] = "reasoning"
			case 4:
				event["metadata"] = Obj{"n": i}
			case 5:
				event["message"] = strings.Repeat("x", random.IntN(8<<10))
			case 6:
				event["message"] = ""
			}
			stored := c.A.Post("/v1/runs/"+run+"/events", event).Want(201)
			if random.IntN(8) == 0 {
				c.B.Post("/v1/runs/"+run+"/events", event).Has("id", stored.Text("id")).Has("message", event["message"])
			}
			next[w]++
			want[run] = append(want[run], eventFields(stored, ""))
		}
		check := func() {
			for _, run := range runs {
				page := c.B.Get("/v1/runs/" + run + "/events?limit=500").Want(200)
				for i, fields := range want[run] {
					if got := eventFields(page, fmt.Sprintf("events.%d.", i+1)); got != fields {
						t.Fatalf("run %s has %s in place of %s", run, got, fields)
					}
				}
			}
		}
		check()
		c.Finish("a")
		c.Finish("b")
		check()
		WantNoRows(t, c.Env, "tail")
	})
}

func eventFields(reply *Reply, path string) (fields string) {
	for _, name := range []string{"id", "type", "message", "metadata", "created_at"} {
		fields += fmt.Sprintln(reply.At(path + name))
	}
	return fields
}

func TestAnEventGivesItsRunAndClaimTheirWholeTime(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.A.Post("/v1/runs", Obj{"session_id": "s", "run_id": "r", "claim_token": "t", "ttl_seconds": 600}).Want(201)
		c.Send("s", "hello")
		c.A.Post("/v1/sessions/s/claim", Obj{"run_id": "r", "claim_token": "t", "ack_seconds": 600}).Want(200)
		for range 3 {
			c.Env.Advance(550 * time.Second)
			c.Emit("r", "word")
		}
		c.Env.Advance(550 * time.Second)
		c.Sweep(t)
		c.B.Get("/v1/runs/r").Has("status", "running")
		c.B.Get("/v1/sessions/s/messages").Has("messages.*.message", []string{})
		c.Env.Advance(50 * time.Second)
		c.B.Get("/v1/runs/r").Has("status", "stalled")
		c.B.Get("/v1/runs/r/events").Has("events.*.message", []string{"", "word", "word", "word", ""})
	})
}

func TestEraseDeletesTheTail(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.Emit("r", "word")
		if tails := RowNames(t, c.Env, "tail"); len(tails) != 1 {
			t.Fatalf("the tails are %v", tails)
		}
		c.A.Delete("/v1/sessions/s").Want(204)
		WantNoRows(t, c.Env, "tail")
	})
}

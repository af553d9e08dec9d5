package storage_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// A call that takes no mutex reads the head first, and a large message's row after it.
func TestMessageThatChangesDuringAReadIsNotShownInItsOldPlace(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 4<<10)
	failForGood := Obj{"status": "failed", "retry": false}
	for name, prepare := range map[string]func(c *Chat, id string) (read, change func()){
		"a failed message is sent again": func(c *Chat, id string) (_, _ func()) {
			c.Take(large, 1).Call("finish", failForGood).Want(200)
			return func() { c.A.Get("/v1/sessions/s/messages?state=failed").Has("messages", []any{}) },
				func() { c.B.Post("/v1/sessions/s/messages/"+id+"/retry", nil).Want(202) }
		},
		"a waiting message fails": func(c *Chat, _ string) (_, _ func()) {
			return func() { c.A.Get("/v1/sessions/s/messages").Has("messages", []any{}) },
				func() { c.Take(large, 1).Call("finish", failForGood).Want(200) }
		},
		"the job of a repeated take fails": func(c *Chat, _ string) (_, _ func()) {
			worker := c.A.With("Idempotency-Key", "k")
			job := Take(worker, nil)
			finish := Obj{"status": "failed", "claim_token": job.Text("claim_token")}
			return func() { worker.Post("/v1/jobs/take", nil).Refused(409, "claim_expired") },
				func() { c.B.Post(job.Path+"/finish", finish).Want(200) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := MySQL(t)
			env.Config.Layout = layout.RowsName
			proxy := ProxyDatabase(t, env)
			c := NewChat(t, env)
			read, change := prepare(c, Submit(c.A, "s", large))
			var changed atomic.Bool
			proxy.Intercept(func(packet string) storetest.Fate {
				if strings.Contains(packet, "runctl_message_") && changed.CompareAndSwap(false, true) {
					change()
				}
				return storetest.Deliver
			})
			read()
		})
	}
}

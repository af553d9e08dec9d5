package storage_test

import (
	"sort"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestAMessageThatIsAcceptedHasRoomForAllThatFollows(t *testing.T) {
	t.Parallel()
	const packet = 1 << 20
	private, err := testdb.Start(testdb.Options{Binary: testdb.Tool(t, "mariadbd"), Args: []string{"--max-allowed-packet=1M"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(private.Stop)
	env := On(t, testdb.NewOn(t, private.DSN("")))
	env.Config.CreateTable = true
	c := NewChat(t, env)

	// Each é takes six bytes in a row, as does each control character of the error below.
	text := func(size int) string { return strings.Repeat("é", size/6) + strings.Repeat("x", size%6) }
	const least = packet - 48<<10
	tooLarge := least + sort.Search(packet-least, func(more int) bool {
		size := least + more
		reply := c.A.Post("/v1/sessions/s/messages", Obj{"message": text(size), "without_run": true})
		if reply.Status == 202 {
			c.A.Delete("/v1/sessions/s/messages/" + reply.Text("queued_message_id")).Want(204)
			return false
		}
		reply.Refused(413, "too_large")
		return true
	})
	if tooLarge == least {
		t.Fatalf("a message of %d bytes is refused", tooLarge)
	}
	largest := text(tooLarge - 8) // the digits of its time vary

	id := Submit(c.A, "s", largest)
	c.Take(largest, 1).Call("finish", Obj{"status": "failed", "retry": false, "error": strings.Repeat("\x01", 4<<10)}).Want(200)
	c.A.Post("/v1/sessions/s/messages/"+id+"/retry", nil).Want(202)

	Submit(c.A, "s", largest)
	for _, key := range []string{"first", "second"} {
		claim := c.A.With("Idempotency-Key", key).Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60}).Want(200)
		claim.Has("messages.*.message", []string{largest})
		c.A.Post("/v1/sessions/s/ack", Obj{"claim_id": claim.Text("claim_id")}).Want(204)
	}
}

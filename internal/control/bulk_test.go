package control_test

import (
	"strings"
	"sync"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

// Each page may be 2 MiB for all that the server knows, so there is room to
// fetch only a few at once.
func TestReadersTakeTurnsAndNoneIsRefusedForASmallPage(t *testing.T) {
	alice := SQLite(t).Start(t).As("user:2")
	alice.Post("/v1/runs", Obj{"run_id": "r", "claim_token": "t"}).Want(201)
	for range 40 {
		alice.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "delta", "message": strings.Repeat("x", 100)}).Want(201)
	}
	var readers sync.WaitGroup
	for range 60 {
		readers.Go(func() { alice.Get("/v1/runs/r/events").Want(200).Has("events.40.id", 40) })
	}
	readers.Wait()
}

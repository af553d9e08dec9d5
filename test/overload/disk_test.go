//go:build linux

package overload

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// A limit on the size of files stands in for the disk: it needs no privilege.
func TestFullDiskLosesNothingAndNeedsNoRestart(t *testing.T) {
	s := start(t)
	s.limit(unix.RLIMIT_FSIZE, 1<<20)
	var accepted []string
	enqueue := func() bool {
		name := fmt.Sprint("agent-", len(accepted))
		reply := s.Post(messages, obj{"agent": name, "message": strings.Repeat("m", 20<<10)})
		if reply.Status != 202 {
			reply.Refused(503, "storage_unavailable")
			return false
		}
		accepted = append(accepted, name)
		return true
	}
	wantAccepted := func() {
		t.Helper()
		if got := s.Get(messages).Want(200).Texts("messages.*.agent"); len(got) == 0 || !slices.Equal(got, accepted) {
			t.Fatalf("the queue has %v, want %v", got, accepted)
		}
	}

	for enqueue() {
	}
	wantAccepted()
	if log := s.process.Log(); !strings.Contains(log, "disk") {
		t.Errorf("the log does not blame the disk:\n%s", log[max(len(log)-1000, 0):])
	}

	s.limit(unix.RLIMIT_FSIZE, math.MaxUint64)
	if !enqueue() {
		t.Error("writes still fail once there is room")
	}
	s.servesOthers()
	s.process.Kill()
	s.launch()
	wantAccepted()
}

package queue_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

func ExampleClaim_Lapsed() {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	claim := queue.Claim{ID: "c", RunID: "r", AckSeconds: 60}.Renewed(noon)
	active := []run.Brief{{ID: "r", Status: run.Running}}

	fmt.Println("in time:", claim.Lapsed(noon.Add(59*time.Second), active))
	fmt.Println("at the deadline:", claim.Lapsed(noon.Add(time.Minute), active))
	fmt.Println("once its run has ended:", claim.Lapsed(noon, nil))
	// Output:
	// in time: false
	// at the deadline: true
	// once its run has ended: true
}

func sized(sizes ...int) (messages []queue.Message) {
	for _, size := range sizes {
		messages = append(messages, queue.Message{Text: strings.Repeat("x", size), Attempt: 1})
	}
	return messages
}

func TestBatchIsTheOldestThatFitAndAlwaysOne(t *testing.T) {
	const limit = queue.MaxClaimBytes
	for _, tc := range []struct {
		sizes []int
		want  int
	}{
		{nil, 0},
		{[]int{limit - 1, 1, 1}, 2},
		{[]int{limit + 1, 1}, 1},
		{[]int{1, limit, 1}, 1}, // a small message does not overtake a large one
	} {
		if got := len(queue.Batch(sized(tc.sizes...))); got != tc.want {
			t.Errorf("of the sizes %v a batch takes %d, want %d", tc.sizes, got, tc.want)
		}
	}
}

func TestCheckLimitsCountsHeldMessagesAndEveryField(t *testing.T) {
	m := queue.Message{Text: "hi", Agent: "me", Attachments: []byte("[1]"), ClientContext: []byte("{ }")} // 10 bytes
	for _, tc := range []struct {
		waiting, held queue.Depth
		want          error
	}{
		{queue.Depth{Count: 998, Bytes: 80}, queue.Depth{Count: 1, Bytes: 10}, nil},
		{queue.Depth{Count: 998}, queue.Depth{Count: 2}, queue.ErrFull},
		{queue.Depth{Bytes: 80}, queue.Depth{Bytes: 11}, queue.ErrFull},
	} {
		if err := queue.CheckLimits(m, tc.waiting, tc.held, 100); !errors.Is(err, tc.want) {
			t.Errorf("beside %v and %v: got %v, want %v", tc.waiting, tc.held, err, tc.want)
		}
	}
}

func TestReturnedCountsAnAttemptOnACopy(t *testing.T) {
	held := sized(1)
	if returned := queue.Returned(held); returned[0].Attempt != 2 || held[0].Attempt != 1 {
		t.Errorf("got %v from %v", returned, held)
	}
}

func TestOnlyARunThatIsNotCancellingAttends(t *testing.T) {
	cancelling, paused := run.Brief{Status: run.Cancelling}, run.Brief{Status: run.ApprovalRequired}
	if queue.Attended(nil) || queue.Attended([]run.Brief{cancelling}) {
		t.Error("a session with no run that will go on is attended")
	}
	if !queue.Attended([]run.Brief{cancelling, paused}) {
		t.Error("a paused run does not attend")
	}
}

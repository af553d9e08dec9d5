package storage_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestALongJournalCostsLittleMoreThanAShortOne(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy := ProxyDatabase(t, env)
	c := NewChat(t, env)
	Submit(c.A, "s", "m")
	c.Take("m", 1).Fail()
	var job Job
	emptyTake := proxy.CountTrips(func() { job = c.Take("m", 2) })

	var written atomic.Int64
	proxy.Intercept(func(packet string) storetest.Fate {
		if storetest.Commits(packet) {
			written.Add(int64(len(packet)))
		}
		return storetest.Deliver
	})
	var sizes []int64
	for i := range 100 {
		job.Step(fmt.Sprintf("step %03d", i), "done", Obj{"result": strings.Repeat("x", 1000)}).Want(200)
		sizes = append(sizes, written.Swap(0))
	}
	const digits = 32 // of counters and times
	if sizes[0] < 1000 || sizes[99] > sizes[0]+digits {
		t.Errorf("the first step wrote %d bytes, and the 100th %d", sizes[0], sizes[99])
	}

	job.Fail()
	fullTake := proxy.CountTrips(func() { c.Take("m", 3).Has("steps.99.name", "step 099") })
	if fullTake > emptyTake+3 {
		t.Errorf("a take took %d round trips with no steps, and %d with 100", emptyTake, fullTake)
	}
	t.Logf("bytes written: %d and %d; round trips: %d and %d", sizes[0], sizes[99], emptyTake, fullTake)
}

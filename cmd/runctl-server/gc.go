package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections, garbage may build up to as much as is live, within these bounds.
const minHeadroom, maxHeadroom = 40 << 20, 64 << 20

// paceGC keeps the collector's headroom within narrow bounds, unless GOGC is set. Go's default
// headroom is as large as the live heap, and no fixed GOGC suits both of our loads. Calls
// keep a few megabytes live, so a low one collects all the time. Idle streams keep
// hundreds, so a high one multiplies their memory.
func paceGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	var adjust func(int)
	adjust = func(was int) {
		metrics.Read(live)
		percent := gcPercent(live[0].Value.Uint64() + live[1].Value.Uint64())
		if percent != was {
			debug.SetGCPercent(percent)
		}
		// Nothing refers to this array, so the next collection calls adjust again.
		runtime.AddCleanup(new([64]byte), adjust, percent)
	}
	adjust(0)
}

// gcPercent returns the GOGC that leaves that headroom above what is live, within 10 and 400.
func gcPercent(liveBytes uint64) int {
	headroom := min(max(liveBytes, minHeadroom), maxHeadroom)
	return int(min(max(100*headroom/max(liveBytes, 1), 10), 400))
}

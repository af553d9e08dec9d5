package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// gcHeadroom is how much garbage may build up between collections.
const gcHeadroom = 24 << 20

// paceGC keeps the collector's headroom about constant, unless GOGC is set. Go's
// own is in proportion to what is live. That suits neither of our shapes: calls
// keep a few megabytes live, and would collect all the time; idle streams keep
// hundreds, and would double them.
func paceGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	var adjust func(int)
	adjust = func(was int) {
		metrics.Read(live)
		percent := int(min(max(100*gcHeadroom/(1+live[0].Value.Uint64()+live[1].Value.Uint64()), 10), 400))
		if percent != was {
			debug.SetGCPercent(percent)
		}
		// Nothing refers to this, so the next collection calls us again.
		runtime.AddCleanup(new([64]byte), adjust, percent)
	}
	adjust(0)
}

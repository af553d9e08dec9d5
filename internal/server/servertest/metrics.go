package servertest

import (
	"strconv"
	"strings"

	"github.com/runctl/runctl/internal/testwait"
)

// Metric returns the value of a series, such as `name{label="x"}`. If there is
// none it ends the test, so call it from the test's own goroutine.
func (c *Client) Metric(series string) float64 {
	c.t.Helper()
	for line := range strings.Lines(string(c.Get("/metrics").Body)) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				c.t.Fatalf("read %s: %v", series, err)
			}
			return value
		}
	}
	c.t.Fatalf("/metrics has no %s", series)
	return 0
}

// AwaitMetric returns once a series has a value, or ends the test.
func (c *Client) AwaitMetric(series string, want float64) {
	c.t.Helper()
	var got float64
	if !testwait.Poll(testwait.Timeout, func() bool { got = c.Metric(series); return got == want }) {
		c.t.Fatalf("%s is still %v, want %v", series, got, want)
	}
}

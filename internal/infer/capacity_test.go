package infer

import (
	"errors"
	"strings"
	"testing"
)

func TestRequestsShareABudgetOfMemory(t *testing.T) {
	c := &capacity{maxCalls: 10}
	request := mustRequest(t, testURL, map[string]string{"X-Large": strings.Repeat("h", 1000)}, `{"input":"`+strings.Repeat("b", 1000)+`"}`)
	if request.size() < 2000 {
		t.Fatalf("a request of over 2000 bytes counts as %d", request.size())
	}
	const others = 128<<20 - 2000
	if err := c.reserve(others); err != nil {
		t.Fatal(err)
	}
	if err := c.reserve(request.size()); !errors.Is(err, ErrOverloaded) || !strings.Contains(err.Error(), "128 MiB") {
		t.Fatalf("a request past the budget got %v", err)
	}
	if err := c.reserve(2000); err != nil {
		t.Fatalf("a request that just fits got %v", err)
	}
	c.release(others)
	if err := c.reserve(request.size()); err != nil || c.underWay() != 2 {
		t.Errorf("once another call has ended, the request got %v, and %d are under way", err, c.underWay())
	}
}

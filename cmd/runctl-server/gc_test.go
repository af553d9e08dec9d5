package main

import "testing"

func TestGCPercentFallsAsTheLiveHeapGrows(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 400, 4: 400, 20: 200, 40: 100, 64: 100, 320: 20, 1000: 10} {
		if got := gcPercent(liveMiB << 20); got != want {
			t.Errorf("with %d MiB live, got %d, want %d", liveMiB, got, want)
		}
	}
}

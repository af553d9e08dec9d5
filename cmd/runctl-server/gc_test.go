package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGCPercentFallsAsTheLiveHeapGrows(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 400, 4: 400, 24: 100, 120: 20, 1000: 10} {
		assert.Equal(t, want, gcPercent(liveMiB<<20), "%d MiB", liveMiB)
	}
}

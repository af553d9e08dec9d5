package batch

import (
	"context"
	"testing"
)

func TestIdlePartitionIsForgotten(t *testing.T) {
	group := New(1, func(context.Context, string, []int) (int, error) { return 0, nil })
	if _, err := group.Do(t.Context(), "part"); err != nil || len(group.partitions) != 0 {
		t.Errorf("%d partitions are left, %v", len(group.partitions), err)
	}
}

// Package operators_test tests what operators ask: listings with causes, the status,
// test wakes, and releases by fence.
package operators_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

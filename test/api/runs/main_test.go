// Package runs_test tests a run's life, and the long polls and streams that follow it.
package runs_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

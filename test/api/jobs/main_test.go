// Package jobs_test tests jobs: takes, retries, cancels, pauses and wakes.
package jobs_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Package messages_test tests a session's queue, its claims, and repeated calls.
package messages_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

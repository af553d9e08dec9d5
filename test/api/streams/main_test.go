// Package streams_test tests a session's stream, and the AI SDK's routes.
package streams_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

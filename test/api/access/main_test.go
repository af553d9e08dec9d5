// Package access_test tests who may call, how requests are read, and whose a session is.
package access_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Package storage_test tests retention, corrupt rows, outages, and sharing a database with WordPress.
package storage_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

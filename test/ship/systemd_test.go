package ship

import (
	"path/filepath"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

func TestSystemdUnit(t *testing.T) {
	t.Parallel()
	analyze := testdb.Tool(t, "systemd-analyze")
	unit := filepath.Join(t.TempDir(), "runctl.service")
	write(t, unit, adapt(t, "deploy/systemd/runctl.service", "/usr/local/bin/runctl-server", proc.Binary(t)))

	// With this flag, a warning about this unit fails, and one about the machine's own does not.
	output(t, command("", nil, analyze, "verify", "--recursive-errors=no", unit))
	// Exposure runs from 0 to 100.
	output(t, command("", nil, analyze, "security", "--offline=true", "--threshold=20", unit))
}

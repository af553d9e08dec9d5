// Package aisdk_test runs the *.test.js files, in which the npm package ai is the client of a real server.
package aisdk_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

func TestTheSDKAsClient(t *testing.T) {
	node := testdb.Node(t)
	for _, file := range []string{"chat.test.js", "sequences.test.js"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), node, "--test-reporter=spec", file)
			cmd.Env = append(os.Environ(), "RUNCTL_URL="+servertest.SQLite(t).Start(t).URL, "RUNCTL_API_KEY="+servertest.Key)
			cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
			if err := cmd.Run(); err != nil {
				t.Fatal(err)
			}
		})
	}
}

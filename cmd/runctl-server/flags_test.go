package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
)

func TestManualHasEveryFlag(t *testing.T) {
	t.Parallel()
	parser, err := newParser(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(filepath.Join(testdb.Root(), "docs", "configuration.md"))
	if err != nil {
		t.Fatal(err)
	}
	defaults := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `--([a-z-]+)` \\|(.*?)\\|").FindAllStringSubmatch(string(page), -1) {
		defaults[row[1]] = strings.TrimSpace(row[2])
	}

	for _, flag := range parser.Model.DefaultCmd.Flags {
		got, listed := defaults[flag.Name]
		delete(defaults, flag.Name)
		if !listed {
			t.Errorf("--%s is not listed", flag.Name)
		} else if flag.HasDefault && got != "`"+flag.Default+"`" {
			t.Errorf("the default of --%s is %s, not %s", flag.Name, flag.Default, got)
		}
		if want := "RUNCTL_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")); strings.Join(flag.Envs, " ") != want {
			t.Errorf("--%s is %v in the environment, not %s", flag.Name, flag.Envs, want)
		}
	}
	for name := range defaults {
		t.Errorf("--%s is listed, but is not a flag", name)
	}
	for _, command := range parser.Model.Children {
		if !strings.Contains(string(page), fmt.Sprintf("| `%s` |", command.Name)) {
			t.Errorf("the subcommand %s is not listed", command.Name)
		}
	}
}

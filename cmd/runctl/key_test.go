package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/config"
)

func TestKeyIsTheFirstThatTheServerReads(t *testing.T) {
	const key, older = "0123456789abcdef", "fedcba9876543210"
	for name, given := range map[string]struct{ list, file string }{
		"list":               {list: key + ", " + older},
		"list in quotes":     {list: `"` + key + "," + older + `"`},
		"passphrase":         {list: "correct horse battery staple"},
		"copied from a page": {list: "\u00a0“" + key + "”\u200b"},
		"file with quotes":   {file: "'" + key + "' # new\n" + older},
		"file with a BOM":    {file: "\ufeff# rotated\r\n" + key},
		"file with CRs":      {file: "# rotated\r" + key + "\r" + older},
		"file in UTF-16":     {file: "\xff\xfe" + strings.Join(strings.Split(key, ""), "\x00") + "\x00"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("RUNCTL_API_KEY", given.list)
			file := filepath.Join(t.TempDir(), "keys")
			if err := os.WriteFile(file, []byte(given.file), 0o600); err != nil {
				t.Fatal(err)
			}
			server := config.Config{APIKeyFile: []string{file}}
			if given.list != "" {
				server = config.Config{APIKey: strings.Split(given.list, ",")}
			}
			want, _, err := server.LoadKeys("")
			if err != nil {
				t.Fatal(err)
			}
			if got, err := (connection{KeyFile: file}).client(); got.key != want[0] || err != nil {
				t.Errorf("got %q and %v, want %q", got.key, err, want[0])
			}
		})
	}
}

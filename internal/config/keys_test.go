package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const keyA, keyB = "0123456789abcdef", "c2VjcmV0IGZvciB0d28+/Key=="

func keyFile(t *testing.T, text string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(keyA + "\r\n" + keyB + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"no final newline":        keyA + "\n" + keyB,
		"Windows line ends":       keyA + "\r\n" + keyB + "\r\n",
		"old Mac line ends":       keyA + "\r" + keyB + "\r",
		"PowerShell's UTF-16":     utf16,
		"two marked files joined": "\ufeff" + keyA + "\n\ufeff# second\n\ufeff" + keyB + "\n",
		"blank lines and spaces":  "\n  " + keyA + "\t\n \n" + keyB + "\u00a0\u200b\n\n",
		"comments":                "# clés de production\n" + keyA + "  # new\n  # " + keyA + "x\n" + keyB + "\n",
		"a comment in Latin-1":    "# cl\xe9s\n" + keyA + "\n" + keyB,
		"quotes":                  `"` + keyA + "\"\n‘" + keyB + "’\n",
	} {
		keys, _, err := (Config{APIKeyFile: keyFile(t, text)}).LoadKeys("")
		if err != nil || !slices.Equal(keys, []string{keyA, keyB}) {
			t.Errorf("%s: got %q, %v", name, keys, err)
		}
	}
}

func TestKeyFilesThatWouldBeMisread(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{
		"":                                    "has no key",
		"# " + keyA:                           "has no key",
		keyA + "\n" + keyA[1:]:                "line 2 is too short",
		"Keys for production\n" + keyA:        "line 1 has a space",
		keyA + "," + keyB:                     "line 1 has a space or a comma",
		"RUNCTL_API_KEY=" + keyA:              "NAME=value",
		"export API_KEY=\"" + keyA + "\"":     "NAME=value",
		keyA + "\u200b" + keyA:                "invisible",
		strings.Repeat("-", 20) + "\n" + keyA: "line 1 has no letter or digit",
		keyA + "\xe9":                         "UTF-8",
	} {
		_, _, err := (Config{APIKeyFile: keyFile(t, text)}).LoadKeys("")
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), keyA[1:]) {
			t.Errorf("%q: got %v, want %q and no key", text, err, cause)
		}
	}
}

func TestGivenKeysComeBeforeFilesAndMakeNoFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	keys, own, err := (Config{APIKey: []string{` "` + keyB + `"`}, APIKeyFile: keyFile(t, keyA)}).LoadKeys(filepath.Join(dir, "runctl.db"))
	made, _ := os.ReadDir(dir)
	if err != nil || own != "" || len(made) > 0 || !slices.Equal(keys, []string{keyB, keyA}) {
		t.Errorf("got %q, %q, %v, and made %v", keys, own, err, made)
	}
}

func TestReplicasAgreeOnOnePrivateKeyFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	got := make([]string, 8)
	var replicas sync.WaitGroup
	for i := range got {
		replicas.Go(func() {
			keys, _, err := (Config{}).LoadKeys(filepath.Join(dir, "runctl.db"))
			got[i] = strings.Join(keys, "")
			if err != nil {
				t.Error(err)
			}
		})
	}
	replicas.Wait()
	if len(slices.Compact(got)) != 1 || len(got[0]) != 64 {
		t.Errorf("the replicas have the keys %q", got)
	}
	made, _ := os.ReadDir(dir)
	if info, err := os.Stat(filepath.Join(dir, "runctl.key")); err != nil || info.Mode() != 0o600 || len(made) != 1 {
		t.Errorf("want only runctl.key, with mode 0600: got %v, %v, %v", made, info, err)
	}
}

func TestKeyFromWPConfig(t *testing.T) {
	t.Parallel()
	load := func(cfg Config, php string) ([]string, error) {
		cfg.Database.WPConfig = keyFile(t, "<?php "+php)[0]
		keys, _, err := cfg.LoadKeys("")
		return keys, err
	}
	literal := `define('RUNCTL_API_KEY', '` + keyA + `');`
	for _, php := range []string{literal, `define('RUNCTL_API_KEY', trim(file_get_contents('` + keyFile(t, keyA+"\n")[0] + `')));`} {
		if keys, err := load(Config{}, php); err != nil || !slices.Equal(keys, []string{keyA}) {
			t.Errorf("%s: got %q, %v", php, keys, err)
		}
	}
	if keys, err := load(Config{APIKey: []string{keyB}}, literal); err != nil || !slices.Equal(keys, []string{keyB}) {
		t.Errorf("with a key given: got %q, %v", keys, err)
	}
	for php, cause := range map[string]string{
		``:                                     "define RUNCTL_API_KEY in",
		`define('RUNCTL_API_KEY', 'hunter2');`: "is too short",
		`define('RUNCTL_API_KEY', vault('hunter2'));`: "cannot resolve RUNCTL_API_KEY",
	} {
		if _, err := load(Config{}, php); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no value", php, err, cause)
		}
	}
}

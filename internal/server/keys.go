package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/runctl/runctl/internal/record"
)

// loadKeys returns the API keys. With none given and a SQLite database, it keeps
// one in a file beside that, and returns the file's path.
func loadKeys(cfg Config, sqlitePath string) (keys []string, ownFile string, err error) {
	for _, key := range cfg.APIKey {
		if key = strings.TrimSpace(key); !usableKey(key) {
			return nil, "", fmt.Errorf("--api-key %s", keyRule)
		}
		keys = append(keys, key)
	}
	files := cfg.APIKeyFile
	if len(keys)+len(files) == 0 {
		if sqlitePath == "" {
			return nil, "", errors.New("no API key: give --api-key or --api-key-file, such as the output of: openssl rand -hex 32")
		}
		if ownFile, err = ensureKeyFile(filepath.Dir(sqlitePath)); err != nil {
			return nil, "", fmt.Errorf("keep an API key beside --db (or give --api-key): %w", err)
		}
		files = []string{ownFile}
	}
	for _, file := range files {
		more, err := readKeys(file)
		if err != nil {
			return nil, "", fmt.Errorf("--api-key-file: %w", err)
		}
		keys = append(keys, more...)
	}
	return keys, ownFile, nil
}

var keyRule = fmt.Sprintf("must have at least %d characters, and no control character", minSecret)

func usableKey(key string) bool {
	return utf8.RuneCountInString(key) >= minSecret && !strings.ContainsFunc(key, unicode.IsControl)
}

// readKeys reads a key from each line, as any editor or shell saves them.
func readKeys(path string) (keys []string, err error) {
	raw, err := os.ReadFile(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(textunicode.BOMOverride(transform.Nop), string(raw))
	if err != nil || !utf8.ValidString(text) {
		return nil, fmt.Errorf("%s is not text: save it as UTF-8", path)
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		key := strings.TrimSpace(line)
		if key == "" || key[0] == '#' {
			continue
		}
		if quote := key[0]; len(key) > 1 && (quote == '"' || quote == '\'') && key[len(key)-1] == quote {
			key = key[1 : len(key)-1]
		}
		if !usableKey(key) {
			return nil, fmt.Errorf("%s, line %d: a key %s", path, i+1, keyRule)
		}
		// A heading or a note would otherwise become a key that anyone can guess.
		if strings.ContainsFunc(key, unicode.IsSpace) {
			return nil, fmt.Errorf("%s, line %d has a space: put each key alone on a line, and begin a comment with #", path, i+1)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s has no key: put one on each line", path)
	}
	return keys, nil
}

// ensureKeyFile creates dir/runctl.key whole or not at all, so that replicas
// which start together agree on one key.
func ensureKeyFile(dir string) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, "runctl.key"))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	draft, err := os.CreateTemp(dir, ".runctl.key-*") // mode 0600
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(record.NewID("") + record.NewID("") + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return path, os.Rename(draft.Name(), path) // a file system without links
	}
	return path, nil
}

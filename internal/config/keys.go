package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/wordpress/wpconfig"
)

const minKeyLength = 16

// LoadKeys returns the API keys. With none given, it takes the one in wp-config.php,
// or keeps one in a file beside a SQLite database and returns the file's path.
func (c Config) LoadKeys(sqlitePath string) (keys []string, ownFile string, err error) {
	for _, key := range c.APIKey {
		key, err = cleanKey(key)
		if err != nil {
			return nil, "", fmt.Errorf("--api-key (where a comma separates keys) %w", err)
		}
		keys = append(keys, key)
	}
	files := c.APIKeyFile
	if len(keys)+len(files) == 0 {
		if c.Database.WPConfig != "" {
			keys, err = readWPConfigKey(c.Database.WPConfig)
			return keys, "", err
		}
		if sqlitePath == "" {
			return nil, "", errors.New("no API key: give --api-key or --api-key-file, such as the output of: openssl rand -hex 32")
		}
		ownFile, err = ensureKeyFile(filepath.Dir(sqlitePath))
		if err != nil {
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

// readWPConfigKey returns the plugin's key, so that a site writes it only once.
func readWPConfigKey(path string) ([]string, error) {
	file, err := wpconfig.Read(path, os.LookupEnv)
	if err != nil {
		return nil, fmt.Errorf("--wp-config: %w", err)
	}
	key, ok, err := file.APIKey()
	switch {
	case err != nil:
		return nil, fmt.Errorf("--wp-config: %w", err)
	case !ok:
		return nil, fmt.Errorf("no API key: define RUNCTL_API_KEY in %s, or give --api-key or --api-key-file, such as the output of: openssl rand -hex 32", path)
	}
	key, err = cleanKey(key)
	if err != nil {
		return nil, fmt.Errorf("--wp-config: RUNCTL_API_KEY in %s %w", path, err)
	}
	return []string{key}, nil
}

var (
	// padding is what surrounds a key that was copied from a page or a .env file.
	padding    = regexp.MustCompile(`^[\s\p{Z}\p{Cf}"'“”‘’]+|[\s\p{Z}\p{Cf}"'“”‘’]+$`)
	comment    = regexp.MustCompile(`(^|\s)#.*`)
	assignment = regexp.MustCompile(`(?i)^(export +)?\w*key *=.*[^=]`)
)

// cleanKey returns a key without its padding. It refuses what would silently
// become another key than was meant. The error completes a sentence.
func cleanKey(text string) (string, error) {
	key := padding.ReplaceAllString(text, "")
	switch {
	case assignment.MatchString(key):
		return "", errors.New("looks like NAME=value: give only the value")
	case strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return "", errors.New("has a control character, or an invisible one")
	case key != "" && !strings.ContainsFunc(key, func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Digit) }):
		return "", errors.New("has no letter or digit")
	case utf8.RuneCountInString(key) < minKeyLength:
		return "", fmt.Errorf("is too short: a key has at least %d characters, such as the output of: openssl rand -hex 32", minKeyLength)
	}
	return key, nil
}

// readKeys reads a key from each line, as any editor or shell saves them.
func readKeys(path string) (keys []string, err error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(textunicode.BOMOverride(transform.Nop), string(raw))
	if err != nil || !utf8.ValidString(text) {
		return nil, fmt.Errorf("%s is not text: save it as UTF-8", path)
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = comment.ReplaceAllString(strings.TrimPrefix(line, "\ufeff"), "")
		if strings.TrimSpace(line) == "" {
			continue
		}
		key, err := cleanKey(line)
		if err != nil {
			return nil, fmt.Errorf("%s, line %d %w", path, i+1, err)
		}
		// A heading or a note would otherwise become a key that anyone can guess.
		if strings.ContainsFunc(key, unicode.IsSpace) || strings.Contains(key, ",") {
			return nil, fmt.Errorf("%s, line %d has a space or a comma: put each key alone on a line, and begin a comment with #", path, i+1)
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
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return path, err
	}
	return path, nil
}

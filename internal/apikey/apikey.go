// Package apikey reads API keys as people write them down, for the server and the command
// alike. No error shows a key.
package apikey

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const minLength = 16

var (
	// padding is what surrounds a key that was copied from a page or a .env file.
	padding    = regexp.MustCompile(`^[\s\p{Z}\p{Cf}"'“”‘’]+|[\s\p{Z}\p{Cf}"'“”‘’]+$`)
	lineEnd    = regexp.MustCompile(`\r\n?|\n`)
	comment    = regexp.MustCompile(`(^|\s)#.*`)
	assignment = regexp.MustCompile(`(?i)^(export +)?\w*key *=.*[^=]`)
)

// Clean returns a key without its padding. It refuses what would silently
// become another key than was meant. The error completes a sentence.
func Clean(text string) (string, error) {
	key := padding.ReplaceAllString(text, "")
	switch {
	case strings.ContainsRune(key, utf8.RuneError):
		return "", errors.New("has bytes that are not text: save it as UTF-8")
	case assignment.MatchString(key):
		return "", errors.New("looks like NAME=value: give only the value")
	case strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return "", errors.New("has a control character, or an invisible one")
	case key != "" && !strings.ContainsFunc(key, func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Digit) }):
		return "", errors.New("has no letter or digit")
	case utf8.RuneCountInString(key) < minLength:
		return "", fmt.Errorf("is too short: a key has at least %d characters, such as the output of: openssl rand -hex 32", minLength)
	}
	return key, nil
}

// ReadFile returns the keys of a file, which has at least one, each alone on a line. A #
// begins a comment.
func ReadFile(path string) (keys []string, err error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), string(raw))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i, line := range lineEnd.Split(text, -1) {
		line = comment.ReplaceAllString(strings.TrimPrefix(line, "\ufeff"), "")
		if strings.TrimSpace(line) == "" {
			continue
		}
		key, err := Clean(line)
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

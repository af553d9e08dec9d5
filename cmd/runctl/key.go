package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The server's own settings serve here too, so these are as in its package config.
var (
	padding = regexp.MustCompile(`^[\s\p{Z}\p{Cf}"'“”‘’]+|[\s\p{Z}\p{Cf}"'“”‘’]+$`)
	comment = regexp.MustCompile(`(^|\s)#.*`)
)

// readKey returns the first key in RUNCTL_API_KEY, or else in the file, if one is named.
func readKey(file string) (string, error) {
	list := os.Getenv("RUNCTL_API_KEY")
	keys := strings.Split(list, ",")
	if list == "" && file != "" {
		var err error
		keys, err = readKeyLines(file)
		if err != nil {
			return "", fmt.Errorf("read the API key: %w", err)
		}
	}
	for _, key := range keys {
		key = padding.ReplaceAllString(key, "")
		if key != "" {
			return key, nil
		}
	}
	return "", errors.New("there is no API key: set RUNCTL_API_KEY, or give --api-key-file")
}

// readKeyLines returns a file's lines without their comments, as any editor or shell saves them.
func readKeyLines(file string) ([]string, error) {
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
	for i, line := range lines {
		lines[i] = comment.ReplaceAllString(strings.TrimPrefix(line, "\ufeff"), "")
	}
	return lines, err
}

package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/runctl/runctl/internal/apikey"
)

// readKey returns the first key in RUNCTL_API_KEY, or else in the file, if one is named.
func readKey(file string) (string, error) {
	if list := os.Getenv("RUNCTL_API_KEY"); list != "" {
		first, _, _ := strings.Cut(list, ",")
		key, err := apikey.Clean(first)
		if err != nil {
			return "", fmt.Errorf("RUNCTL_API_KEY %w", err)
		}
		return key, nil
	}
	if file == "" {
		return "", errors.New("there is no API key: set RUNCTL_API_KEY, or give --api-key-file")
	}
	keys, err := apikey.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("read the API key: %w", err)
	}
	return keys[0], nil
}

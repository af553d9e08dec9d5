package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/runctl/runctl/internal/apikey"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/wordpress/wpconfig"
)

// LoadKeys returns the API keys. With none given, it takes the one in wp-config.php,
// or keeps one in a file beside a SQLite database and returns the file's path.
func (c Config) LoadKeys(sqlitePath string) (keys []string, ownFile string, err error) {
	for _, key := range c.APIKey {
		key, err = apikey.Clean(key)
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
		more, err := apikey.ReadFile(file)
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
	key, err = apikey.Clean(key)
	if err != nil {
		return nil, fmt.Errorf("--wp-config: RUNCTL_API_KEY in %s %w", path, err)
	}
	return []string{key}, nil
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

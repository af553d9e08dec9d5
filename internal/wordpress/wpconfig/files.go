package wpconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const maxFileSize = 1 << 20

// wordPressRoot finds ABSPATH: wp-config.php is in it, or in the folder above.
func wordPressRoot(dir string) string {
	candidates := []string{dir}
	entries, _ := os.ReadDir(dir) // if it cannot be listed, dir is all that we know
	for _, e := range entries {
		candidates = append(candidates, filepath.Join(dir, e.Name()))
	}
	for _, candidate := range candidates {
		if _, err := os.Stat(filepath.Join(candidate, "wp-settings.php")); err == nil {
			return candidate
		}
	}
	return dir
}

// locate returns the real path of a file. A relative path starts from the
// folder that PHP serves pages from.
func (in *interpreter) locate(path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = in.root + "/" + path
	}
	return in.resolve(path)
}

// readFile returns the contents and real path of a regular file.
func (in *interpreter) readFile(path string) (contents, resolved string, err error) {
	resolved, err = in.locate(path)
	if err != nil {
		return "", "", err
	}
	if info, err := os.Stat(resolved); err != nil {
		return "", "", err
	} else if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return "", "", fmt.Errorf("%s is not a regular file of at most 1 MiB", path)
	}
	data, err := os.ReadFile(resolved)
	return string(data), resolved, err
}

func (in *interpreter) parseFile(path string) (*node, error) {
	src, resolved, err := in.readFile(path)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", filepath.Base(path), err)
	}
	in.included[resolved] = in.included[resolved] || in.uncertain() == nil
	return in.parse(src, resolved)
}

func unreadable(at position, err error) *unknown {
	return &unknown{at: at, why: err.Error(), fix: "make that file readable by this process"}
}

func (in *interpreter) include(n *node) value {
	path, u := toString(in.run(n.children[0]), n.at)
	if last := n.children[0]; u != nil && last.kind == nodeBinary && last.text == "." {
		path, _ = last.children[1].value.(string) // its end may be enough to know it by
	}
	switch {
	case in.jump != jumpNone:
		return nil
	case filepath.Base(path) == "wp-settings.php":
		in.jump = jumpEnd
		return nil
	case strings.HasSuffix(path, "vendor/autoload.php"): // Composer's, which only declares things
		return unknownAt(n.at, "it comes from Composer")
	case u != nil:
		u = u.causes(n.at, "it may be set by an included file whose path is unknown", "include that file by a plain path")
		in.markUnfollowed(u)
		return u
	}

	resolved, err := in.locate(path)
	if err != nil && !filepath.IsAbs(path) { // PHP then looks beside the including file
		path = filepath.Dir(n.at.file) + "/" + path
		resolved, err = in.locate(path)
	}
	if errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(n.text, "include") {
		return false
	}
	if in.included[resolved] && strings.HasSuffix(n.text, "_once") {
		return true
	}
	program, err := in.parseFile(path)
	if err != nil {
		u = &unknown{at: n.at, why: "a file that may set it cannot be followed: " + err.Error(), fix: "fix that"}
		in.markUnfollowed(u)
		return u
	}
	return in.runFile(program)
}

// callFiles handles the functions that look at files.
func (in *interpreter) callFiles(c call) (value, bool) {
	switch c.name {
	case "file_get_contents":
		return c.withText(func(path string) value {
			contents, _, err := in.readFile(path)
			if err != nil {
				return unreadable(c.at, err)
			}
			return contents
		}), true
	case "file_exists", "is_readable", "is_file", "is_dir", "realpath":
		// That we may not read a file does not mean that PHP may not, so
		// is_readable asks only whether it exists.
		return c.withText(func(path string) value {
			resolved, err := in.locate(path)
			if path == "" || errors.Is(err, fs.ErrNotExist) {
				return false
			} else if err != nil {
				return unreadable(c.at, err)
			}
			switch info, err := os.Stat(resolved); {
			case err != nil:
				return unreadable(c.at, err)
			case c.name == "realpath":
				return resolved
			case c.name == "is_file" || c.name == "is_dir":
				return info.IsDir() == (c.name == "is_dir")
			}
			return true
		}), true
	}
	return nil, false
}

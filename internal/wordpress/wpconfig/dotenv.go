package wpconfig

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"
)

// A dotenv is a loader of the phpdotenv library, or the repository that one is
// built on. Go's .env libraries do not read its dialect: they take the $ in a
// password for a variable, and quote the file in their errors.
type dotenv struct {
	dirs, names value // each a string or an array of them
	firstOnly   bool  // stop at the first file that exists
	immutable   bool  // a variable that is already set wins
	arraysOnly  bool  // getenv does not see what is loaded
	at          position
}

// newDotenv returns what c constructs, or nil if c is not one of phpdotenv's.
func newDotenv(c call) *dotenv {
	class, method, _ := strings.Cut(c.name, "::")
	if class == "repositorybuilder" {
		return &dotenv{at: c.at}
	}
	if class != "dotenv" || len(c.args) == 0 || method != "new" && !strings.HasPrefix(method, "create") {
		return nil
	}
	d := &dotenv{
		immutable:  !strings.HasSuffix(method, "mutable") || strings.HasSuffix(method, "immutable"),
		arraysOnly: method == "createimmutable" || method == "createmutable",
		at:         c.at,
	}
	if repository, ok := c.args[0].(*dotenv); ok {
		d.immutable, c.args = repository.immutable, c.args[1:]
	}
	d.dirs, d.names, d.firstOnly = c.arg(0, c.unsupported()), c.arg(1, nil), truthy(c.arg(2, true))
	if d.names == nil {
		d.names = ".env"
	}
	return d
}

func (in *interpreter) callDotenv(d *dotenv, c call) value {
	changed := *d
	switch c.name {
	case "immutable":
		changed.immutable = true
	case "load", "safeload", "overload":
		changed.immutable = d.immutable && c.name != "overload"
		if u := in.loadDotenv(&changed, c.name == "safeload"); u != nil {
			in.env.hide(u)
		}
		return c.unsupported()
	}
	return &changed // the other methods build or validate
}

func (d *dotenv) paths() ([]string, *unknown) {
	each := func(v value) array {
		if a, ok := v.(array); ok {
			return a
		}
		return array{{Value: v}}
	}
	var paths []string
	for _, dir := range each(d.dirs) {
		for _, name := range each(d.names) {
			path, u := toString(operate(".", operate(".", dir.Value, "/", d.at), name.Value, d.at), d.at)
			if u != nil {
				return nil, u
			}
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func (in *interpreter) loadDotenv(d *dotenv, optional bool) *unknown {
	paths, u := d.paths()
	if u != nil {
		return u
	}
	loaded, found := map[string]bool{}, false
	for _, path := range paths {
		src, resolved, err := in.readFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return unreadable(d.at, err)
		}
		found = true
		if u := parseDotenv(src, resolved, in.env.either, func(name string, v value, at position) {
			old := in.env.either(name, at)
			if _, unset := old.(missing); d.immutable && !unset && !loaded[name] {
				return
			}
			loaded[name] = true
			in.env.arrays.set(name, in.bind(v, at))
			if !d.arraysOnly {
				in.env.process.set(name, in.bind(v, at))
			}
		}); u != nil {
			for name := range loaded { // the rest of the file may have changed them
				in.env.arrays.set(name, &binding{value: u, at: u.at})
				in.env.process.set(name, &binding{value: u, at: u.at})
			}
			return u
		}
		if d.firstOnly {
			break
		}
	}
	if !found && !optional {
		return unreadable(d.at, errors.New("the .env file that is loaded does not exist"))
	}
	return nil
}

var (
	// A line is blank, a comment, NAME, or NAME=value with the value in single
	// quotes, in double quotes (which may span lines) or bare.
	dotenvLine = regexp.MustCompile(`^[ \t]*(?:(?:export[ \t]+)?["']?([\pL\pN_.]+)["']?[ \t]*` +
		`(?:=[ \t]*('[^'\n]*'|"(?:[^"\\]|\\["\\$fnrtv])*"|[^\s#"'][^\s#]*|))?)?[ \t]*(?:#.*)?(?:\n|$)`)
	dotenvPart = regexp.MustCompile(`\\.|\$\{[\w.]+\}`)
	newlines   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// parseDotenv calls set for each variable in a .env file, in order. get
// supplies the value of each ${NAME}.
func parseDotenv(src, file string, get func(string, position) value, set func(string, value, position)) *unknown {
	at := position{file: file, line: 1}
	if strings.Contains(src, "\x00") {
		return &unknown{at: at, why: "the .env file is UTF-16 or not text", fix: "save it as UTF-8"}
	}
	src = newlines.Replace(strings.TrimPrefix(src, "\uFEFF"))
	for src != "" {
		m := dotenvLine.FindStringSubmatchIndex(src)
		if m == nil {
			return &unknown{at: at, why: "a line of the .env file is not NAME=value", fix: "put a value that holds spaces or backslashes in single quotes"}
		}
		if m[4] >= 0 {
			set(src[m[2]:m[3]], dotenvValue(src[m[4]:m[5]], at, get), at)
		}
		at.line += countLines(src[:m[1]])
		src = src[m[1]:]
	}
	return nil
}

func dotenvValue(text string, at position, get func(string, position) value) value {
	if strings.HasPrefix(text, "'") {
		return text[1 : len(text)-1]
	}
	quoted := strings.HasPrefix(text, `"`)
	if quoted {
		text = text[1 : len(text)-1]
	}
	var doubt *unknown
	size := len(text)
	text = dotenvPart.ReplaceAllStringFunc(text, func(part string) string {
		if part[0] == '\\' {
			if quoted {
				return unescape(part)
			}
			return part
		}
		v := get(part[2:len(part)-1], at)
		if _, unset := v.(missing); unset {
			return part // as phpdotenv leaves it
		}
		s, u := toString(v, at)
		size += len(s)
		if size > maxFileSize {
			s, u = "", unknownAt(at, "a value is too long")
		}
		if u != nil {
			doubt = u
		}
		return s
	})
	if doubt != nil {
		return doubt
	}
	return text
}

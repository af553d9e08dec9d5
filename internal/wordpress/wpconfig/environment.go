package wpconfig

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// environment is PHP's environment: ours, and what the files have added to it.
// PHP keeps two copies that do not follow each other.
type environment struct {
	lookup  func(string) (string, bool)
	process table // of getenv and putenv
	arrays  table // $_ENV and $_SERVER, taken as one
}

// requestVariable matches the names that a web server sets for each request.
var requestVariable = regexp.MustCompile(`^(?:(?:HTTP|SERVER|REQUEST|REMOTE|SCRIPT|DOCUMENT|PHP_AUTH)_.*|HTTPS|PHP_SELF|QUERY_STRING|PATH_INFO|argv|argc)$`)

// get reads a variable from one of the copies. unset is what PHP gives for one that is not there.
func (e *environment) get(from *table, name string, unset value, at position) value {
	if b, ok := from.bindings[name]; ok {
		return b.value
	}
	if requestVariable.MatchString(name) {
		return unknownAt(at, name+" depends on the request")
	}
	if s, ok := e.lookup(name); ok {
		return s
	}
	if from.hidden != nil {
		return from.hidden
	}
	return missing{name: name, as: unset}
}

// hide records that variables may have been added out of our sight.
func (e *environment) hide(u *unknown) {
	e.process.hidden = cmp.Or(e.process.hidden, u)
	e.arrays.hidden = cmp.Or(e.arrays.hidden, u)
}

// either reads a variable from whichever copy has it.
func (e *environment) either(name string, at position) value {
	if _, ok := e.arrays.bindings[name]; ok {
		return e.get(&e.arrays, name, nil, at)
	}
	return e.get(&e.process, name, nil, at)
}

// callEnvironment handles the functions that read or change the environment.
func (in *interpreter) callEnvironment(c call) (value, bool) {
	switch c.name {
	case "getenv":
		return c.withText(func(name string) value { return in.env.get(&in.env.process, name, false, c.at) }), true
	case "env", "env::get":
		return c.withText(func(name string) value {
			v := in.env.either(name, c.at)
			if _, unset := v.(missing); unset {
				return c.arg(1, v)
			}
			return convertEnv(v)
		}), true
	case "putenv":
		setting, u := c.text(0)
		if u != nil {
			in.env.process.forget(u)
			return u, true
		}
		name, s, ok := strings.Cut(setting, "=")
		var v value = s
		if !ok {
			v = missing{name: name, as: false}
		}
		in.env.process.set(name, in.bind(v, c.at))
		return true, true
	}
	if d := newDotenv(c); d != nil {
		return d, true
	}
	return nil, false
}

// convertEnv applies the conversions of the env() that Bedrock uses.
func convertEnv(v value) value {
	s, ok := v.(string)
	if !ok {
		return v
	}
	if word, ok := map[string]value{"true": true, "false": false, "null": nil}[strings.ToLower(s)]; ok {
		return word
	}
	if n, err := strconv.ParseUint(s, 10, 63); err == nil {
		return int64(n)
	}
	if len(s) >= 2 && s[0] == s[len(s)-1] && (s[0] == '"' || s[0] == '\'') {
		return s[1 : len(s)-1]
	}
	return s
}

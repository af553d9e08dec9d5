package wpconfig

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// callPure handles PHP's functions that depend only on their arguments.
func callPure(c call) (value, bool) {
	if c.name == "in_array" {
		return inArray(c), true
	}
	f, ok := stringFunctions[c.name]
	if !ok {
		return nil, false
	}
	if len(c.args) < f.least || len(c.args) > f.most {
		return c.unsupported(), true
	}
	args := make([]string, len(c.args))
	for i := range args {
		var u *unknown
		args[i], u = c.text(i)
		if u != nil {
			return u, true
		}
	}
	if v := f.apply(args); v != nil {
		return v, true
	}
	return c.unsupported(), true
}

func inArray(c call) value {
	a, ok := c.arg(1, nil).(array)
	if u := firstUnknown(c.args...); u != nil || !ok {
		return c.unsupported()
	}
	for _, e := range a {
		if match := equal(c.args[0], e.Value, truthy(c.arg(2, false)), c.at); truthy(match) {
			return match // true or unknown
		}
	}
	return false
}

// stringFunctions take between least and most arguments, as text. A result of
// nil means that we cannot tell what PHP would return.
var stringFunctions = map[string]struct {
	least, most int
	apply       func(args []string) value
}{
	"trim":            {1, 2, trimmer(strings.Trim)},
	"ltrim":           {1, 2, trimmer(strings.TrimLeft)},
	"rtrim":           {1, 2, trimmer(strings.TrimRight)},
	"strtolower":      {1, 1, func(a []string) value { return lowerASCII(a[0]) }},
	"strlen":          {1, 1, func(a []string) value { return int64(len(a[0])) }},
	"intval":          {1, 1, func(a []string) value { return toInt(a[0]) }},
	"str_contains":    {2, 2, func(a []string) value { return strings.Contains(a[0], a[1]) }},
	"str_starts_with": {2, 2, func(a []string) value { return strings.HasPrefix(a[0], a[1]) }},
	"urldecode":       {1, 1, decoder(url.QueryUnescape)},
	"rawurldecode":    {1, 1, decoder(url.PathUnescape)},
	"substr":          {2, 3, substr},
	"dirname":         {1, 2, dirname},
	"parse_url":       {1, 1, parseURL},
}

func trimmer(trim func(s, cutset string) string) func([]string) value {
	return func(a []string) value {
		if len(a) == 1 {
			return trim(a[0], " \t\n\r\x00\v")
		}
		if strings.Contains(a[1], "..") || strings.ContainsFunc(a[1], func(r rune) bool { return r > 0x7f }) {
			return nil // a range, or bytes that Go would read as characters
		}
		return trim(a[0], a[1])
	}
}

func lowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}

func decoder(unescape func(string) (string, error)) func([]string) value {
	return func(a []string) value {
		if s, err := unescape(a[0]); err == nil {
			return s
		}
		return nil
	}
}

func substr(a []string) value {
	offset := func(s, arg string) int64 {
		n, size := toInt(arg), int64(len(s))
		if n < 0 {
			return max(size+n, 0)
		}
		return min(n, size)
	}
	s := a[0][offset(a[0], a[1]):]
	if len(a) == 3 && a[2] != "" {
		s = s[:offset(s, a[2])]
	}
	return s
}

func dirname(a []string) value {
	path, levels := a[0], int64(1)
	if len(a) == 2 {
		levels = toInt(a[1])
	}
	if !filepath.IsAbs(path) || slices.Contains(strings.Split(path, "/"), "..") {
		return nil // filepath.Dir would simplify it, and PHP does not
	}
	for path = filepath.Clean(path); levels > 0 && path != "/"; levels-- {
		path = filepath.Dir(path)
	}
	return path
}

// Unlike net/url, PHP neither decodes nor checks the parts of a URL.
var urlParts = regexp.MustCompile(`^(?P<scheme>[a-zA-Z][a-zA-Z0-9+.-]*)://` +
	`(?:(?P<user>[^:/?#]*)(?::(?P<pass>[^/?#]*))?@)?(?P<host>\[[^\]/?#@]*\]|[^:/?#@]+)(?::(?P<port>\d{1,5}))?` +
	`(?P<path>/[^?#]*)?(?:\?(?P<query>[^#]*))?(?:#(?P<fragment>.*))?$`)

func parseURL(a []string) value {
	m := urlParts.FindStringSubmatchIndex(a[0])
	if m == nil {
		return nil
	}
	parts := array{}
	for i, name := range urlParts.SubexpNames() {
		if name == "" || m[2*i] < 0 {
			continue
		}
		var part value = a[0][m[2*i]:m[2*i+1]]
		if name == "port" {
			part = toInt(part)
		}
		parts = parts.Set(name, part)
	}
	return parts
}

package wpconfig

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type position struct {
	file string
	line int
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

type tokenKind int

const (
	tokenEnd      tokenKind = iota
	tokenSymbol             // an operator or punctuation
	tokenName               // a keyword, constant, function or class
	tokenVariable           // without its $
	tokenNumber
	tokenString   // single-quoted, with its escapes resolved
	tokenTemplate // double-quoted, as written
	tokenOpaque   // a heredoc or a shell command
)

type token struct {
	kind tokenKind
	text string
	at   position
}

const namePattern = `[A-Za-z_[:^ascii:]][\w[:^ascii:]]*`

var (
	openTag     = regexp.MustCompile(`(?i)<\?(?:php\b|=|\s)`)
	heredocOpen = regexp.MustCompile(`^<<<[ \t]*["']?(` + namePattern + `)["']?[\r\n]`)

	// The first rule that matches wins. One with no kind is skipped.
	rules = []struct {
		kind    tokenKind
		pattern *regexp.Regexp
	}{
		{tokenEnd, regexp.MustCompile(`^(?:\s+|(?s:/\*.*?\*/))`)},
		{tokenVariable, regexp.MustCompile(`^\$` + namePattern)},
		{tokenName, regexp.MustCompile(`^\\?` + namePattern + `(?:\\` + namePattern + `)*`)},
		{tokenNumber, regexp.MustCompile(`^(?:0[xXbBoO]\w+|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)`)},
		{tokenString, regexp.MustCompile(`^(?s)'(?:[^'\\]|\\.)*'`)},
		{tokenTemplate, regexp.MustCompile(`^(?s)"(?:\{\$[^}]*\}|[^"\\]|\\.)*"`)},
		{tokenOpaque, regexp.MustCompile("^`[^`]*`")},
		{tokenSymbol, regexp.MustCompile(`^(?:[=!]==?|<=>|\?->|\.\.\.|(?:\?\?|\*\*|<<|>>)=?|&&|\|\||\+\+|--|->|=>|::|<>|[-+*/%.&|^<>]=?|[=!?:;,~@$\\()\[\]{}])`)},
	}

	singleQuoted = strings.NewReplacer(`\\`, `\`, `\'`, `'`)
)

// lex splits PHP code, which starts after an opening tag, into tokens.
func lex(src string, at position) ([]token, error) {
	var tokens []token
	for src != "" {
		t, n := nextToken(src)
		if n == 0 {
			return nil, fmt.Errorf("%s: PHP syntax error: a stray character, or a quote or comment that is not closed", at)
		}
		t.at = at
		if t.kind != tokenEnd {
			tokens = append(tokens, t)
		}
		at.line += countLines(src[:n])
		src = src[n:]
	}
	return append(tokens, token{at: at}), nil
}

func countLines(s string) int {
	return strings.Count(s, "\n") + strings.Count(s, "\r") - strings.Count(s, "\r\n")
}

// nextToken returns the token that src starts with and its length, which is 0
// if there is none. Spaces and comments have the kind tokenEnd.
func nextToken(src string) (token, int) {
	switch {
	case strings.HasPrefix(src, "?>"):
		if tag := openTag.FindStringIndex(src); tag != nil {
			return token{kind: tokenSymbol, text: ";"}, tag[1]
		}
		return token{kind: tokenSymbol, text: ";"}, len(src)
	case src[0] == '#' || strings.HasPrefix(src, "//"):
		if i := strings.IndexAny(src, "\r\n"); i >= 0 {
			src = src[:i]
		}
		comment, _, _ := strings.Cut(src, "?>")
		return token{}, len(comment)
	case strings.HasPrefix(src, "/*") && !strings.Contains(src[2:], "*/"):
		return token{}, 0
	case strings.HasPrefix(src, "<<<"):
		return token{kind: tokenOpaque}, heredocLength(src)
	}
	for _, rule := range rules {
		match := rule.pattern.FindString(src)
		if match == "" {
			continue
		}
		text := match
		switch rule.kind {
		case tokenVariable:
			text = match[1:]
		case tokenString:
			text = singleQuoted.Replace(match[1 : len(match)-1])
		case tokenTemplate:
			text = match[1 : len(match)-1]
		}
		return token{kind: rule.kind, text: text}, len(match)
	}
	return token{}, 0
}

func heredocLength(src string) int {
	m := heredocOpen.FindStringSubmatch(src)
	if m == nil || !utf8.ValidString(m[1]) {
		return 0
	}
	end := regexp.MustCompile(`([\r\n][ \t]*` + m[1] + `)(?:\W|$)`).FindStringSubmatchIndex(src)
	if end == nil {
		return 0
	}
	return end[3]
}

// templatePart matches an escape or a variable in a double-quoted string.
var templatePart = regexp.MustCompile(`\\(?:[nrtvef\\$"{]|[0-7]{1,3}|x[[:xdigit:]]{1,2}|u\{[[:xdigit:]]{1,6}\})` +
	`|\{\$[^}]*\}|\$\{[^}]*\}|\$` + namePattern + `(?:\[[^\]]*\]|->` + namePattern + `)?`)

// unescape resolves one escape that templatePart matched.
func unescape(escape string) string {
	number := func(digits string, base int) rune {
		n, _ := strconv.ParseInt(digits, base, 32) // the pattern checked the digits
		return rune(n)
	}
	switch c := escape[1]; {
	case c == '{': // not an escape, but it keeps {$ from starting an expression
		return escape
	case c == 'u':
		return string(number(escape[3:len(escape)-1], 16))
	case c == 'x':
		return string([]byte{byte(number(escape[2:], 16))})
	case '0' <= c && c <= '7':
		return string([]byte{byte(number(escape[1:], 8))})
	default:
		return string("\n\r\t\v\x1b\f\\$\""[strings.IndexByte(`nrtvef\$"`, c)])
	}
}

// templateCode rewrites a variable that templatePart matched as an ordinary expression.
func templateCode(part string) string {
	switch {
	case part[0] == '{':
		return part[1 : len(part)-1]
	case part[1] == '{':
		return "$" + part[2:len(part)-1]
	}
	if name, key, ok := strings.Cut(part, "["); ok && key[0] != '$' {
		return name + "['" + key[:len(key)-1] + "']"
	}
	return part
}

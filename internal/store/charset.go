package store

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A Charset is the character set of a connection to MySQL, by the server's name
// for it. Ours is WordPress's, because the lengths in PHP's serialized rows count
// the bytes that such a connection delivers.
type Charset string

// The charsets that other packages tell apart.
const (
	UTF8MB4 Charset = "utf8mb4"
	// UTF8MB3 lacks the characters that take four bytes, such as emoji.
	UTF8MB3 Charset = "utf8mb3"
	// SJIS turns a backslash into another character.
	SJIS Charset = "sjis"
)

// Carries reports whether UTF-8 text is sure to come back from the server as it
// was sent. The server still refuses what the table's own charset cannot hold.
func (c Charset) Carries(text string) bool {
	switch c {
	case UTF8MB4, "latin1", "binary": // the last two have a character for every byte
		return true
	case UTF8MB3:
		return !strings.ContainsFunc(text, func(r rune) bool { return r > 0xffff })
	}
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf || (r == '\\' && c == SJIS) })
}

// multibyte reports whether c is one of the East Asian charsets. Most UTF-8 is
// malformed in those, so WordPress cannot have stored it byte by byte.
func (c Charset) multibyte() bool {
	return slices.Contains([]Charset{"big5", "cp932", "eucjpms", "euckr", "gb18030", "gb2312", "gbk", SJIS, "ujis"}, c)
}

// usable returns the charset to connect with in c's place. Our JSON has
// backslashes, and cp932 is the superset of sjis that keeps them.
func (c Charset) usable() Charset {
	if c == SJIS {
		return "cp932"
	}
	return c
}

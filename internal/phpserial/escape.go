package phpserial

import (
	"fmt"
	"unicode/utf8"
)

// Escape returns serialized data with the same meaning, in which each string that
// plain refuses has PHP's escaped form, S:2:"\c3\a9". That form is ASCII. Every
// other string gets the usual form. Malformed data is returned as it is.
func Escape(data string, plain func(string) bool) string {
	var out []byte
	copied := 0
	d := &decoder{data: data}
	d.onString = func(start int, s string) {
		out, copied = append(out, data[copied:start]...), d.pos
		if plain(s) {
			out = Append(out, s)
		} else {
			out = appendEscaped(out, s)
		}
	}
	d.value(false)
	if d.err != nil {
		return data
	}
	return string(out) + data[copied:]
}

func appendEscaped(dst []byte, s string) []byte {
	dst = appendNumber(dst, "S:", int64(len(s)), `:"`)
	for _, c := range []byte(s) {
		if c >= utf8.RuneSelf || c == '\\' {
			dst = fmt.Appendf(dst, `\%02x`, c)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, `";`...)
}

package phpserial

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Marshal returns what PHP's serialize returns for v. See [Append].
func Marshal(v Value) string { return string(Append(nil, v)) }

// Append appends the serialized form of v to dst. An int is taken as an int64.
// Any other Go type that is not a [Value] is a bug in the caller, and panics
// rather than put something else in a row.
func Append(dst []byte, v Value) []byte {
	switch v := v.(type) {
	case nil:
		return append(dst, "N;"...)
	case bool:
		if v {
			return append(dst, "b:1;"...)
		}
		return append(dst, "b:0;"...)
	case int:
		return appendNumber(dst, "i:", int64(v), ";")
	case int64:
		return appendNumber(dst, "i:", v, ";")
	case float64:
		return append(appendFloat(append(dst, "d:"...), v), ';')
	case string:
		dst = appendNumber(dst, "s:", int64(len(v)), `:"`)
		return append(append(dst, v...), `";`...)
	case Raw:
		return append(dst, v...)
	case Array:
		dst = appendNumber(dst, "a:", int64(len(v)), ":{")
		for _, e := range v {
			if s, ok := e.Key.(string); ok && IsIntKey(s) {
				e.Key = arrayKey(s)
			}
			dst = Append(Append(dst, e.Key), e.Value)
		}
		return append(dst, '}')
	}
	panic(fmt.Sprintf("phpserial: %T is not a Value", v))
}

func appendNumber(dst []byte, before string, n int64, after string) []byte {
	return append(strconv.AppendInt(append(dst, before...), n, 10), after...)
}

// appendFloat writes the shortest digits that read back as f, in the notation
// of PHP with serialize_precision at its default of -1.
func appendFloat(dst []byte, f float64) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NAN"...)
	case math.IsInf(f, 1):
		return append(dst, "INF"...)
	case math.IsInf(f, -1):
		return append(dst, "-INF"...)
	case abs == 0 || 1e-4 <= abs && abs < 1e17:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'E', -1, 64), "E")
	if !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	return append(dst, mantissa+"E"+exponent[:1]+strings.TrimLeft(exponent[1:], "0")...)
}

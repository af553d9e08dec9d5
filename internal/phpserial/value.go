// Package phpserial reads and writes the format of PHP's serialize function.
//
// It accepts what 64-bit PHP accepts and writes the bytes that PHP would
// write, so a row can be compared with PHP's own. Strings are bytes, in no
// particular encoding, and arrays keep their order. Objects are checked and
// carried as text; nothing is instantiated.
//
// No input causes a panic. Nesting is limited as in PHP, and memory grows with
// the length of the input, never with a count that the input claims.
package phpserial

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Value is a PHP value: nil, bool, int64, float64, string, [Array] or [Raw].
type Value any

// Raw is one value in serialized form, written back as it was read.
// [Unmarshal] returns it for objects, enum cases and references, and [Split]
// for every entry.
type Raw string

// Entry is one element of an [Array]. Key is an int64 or a string.
type Entry struct{ Key, Value Value }

// Array is a PHP array: an ordered map with distinct keys.
type Array []Entry

// Get returns the value under key. As in PHP, "7" names the integer key 7.
func (a Array) Get(key string) (Value, bool) {
	if i := a.index(arrayKey(key)); i >= 0 {
		return a[i].Value, true
	}
	return nil, false
}

// Set returns a copy of a with v under key. An existing key keeps its
// position, and a new one goes last.
func (a Array) Set(key string, v Value) Array {
	k := arrayKey(key)
	i := a.index(k)
	if i < 0 {
		return slices.Concat(a, Array{{k, v}})
	}
	a = slices.Clone(a)
	a[i].Value = v
	return a
}

func (a Array) index(key Value) int {
	return slices.IndexFunc(a, func(e Entry) bool { return e.Key == key })
}

// builder collects entries as PHP's assignment does: a repeated key keeps its
// first position and takes its last value.
type builder struct {
	array     Array
	positions map[Value]int // nil while a scan is cheaper
}

func (b *builder) put(key, v Value) {
	const scanLimit = 16
	if b.positions == nil && len(b.array) == scanLimit {
		b.positions = make(map[Value]int, 2*scanLimit)
		for i, e := range b.array {
			b.positions[e.Key] = i
		}
	}
	i, found := b.positions[key]
	if b.positions == nil {
		i = b.array.index(key)
		found = i >= 0
	}
	if found {
		b.array[i].Value = v
		return
	}
	if b.positions != nil {
		b.positions[key] = len(b.array)
	}
	b.array = append(b.array, Entry{Key: key, Value: v})
}

// IsIntKey reports whether PHP turns s into an integer when it is used as an
// array key: "123" and "-5", but not "007", "+1" or "-0".
func IsIntKey(s string) bool {
	_, ok := intKey(s)
	return ok
}

func intKey(s string) (int64, bool) {
	if s == "" || len(s) > len("-9223372036854775808") || s[0] != '-' && !isDigit(s[0]) {
		return 0, false
	}
	n, err := strconv.ParseInt(s, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == s
}

func arrayKey(s string) Value {
	if n, ok := intKey(s); ok {
		return n
	}
	return s
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// Trim removes what PHP's trim removes: space, tab, LF, CR, NUL and vertical tab.
func Trim(s string) string { return strings.Trim(s, " \t\n\r\x00\v") }

// Int converts v as PHP's (int) cast does. An object is 1, and a reference,
// which is not followed, is 0.
func Int(v Value) int64 {
	switch v := v.(type) {
	case bool:
		if v {
			return 1
		}
	case int64:
		return v
	case float64:
		return wrapFloat(v)
	case string:
		return leadingInt(v)
	case Array:
		return min(int64(len(v)), 1)
	case Raw:
		decoded, _ := Unmarshal(string(v)) // nil on error
		if _, object := decoded.(Raw); object {
			return 1
		}
		return Int(decoded)
	}
	return 0
}

// wrapFloat truncates f, modulo 2^64.
func wrapFloat(f float64) int64 {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return 0
	}
	n := int64(uint64(math.Mod(math.Abs(f), 1<<64)))
	if f < 0 {
		return -n
	}
	return n
}

const decimalPattern = `[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`

var leadingDecimal = regexp.MustCompile(`^` + decimalPattern)

// leadingInt reads the number that s starts with. Unlike a float, it saturates.
func leadingInt(s string) int64 {
	s = leadingDecimal.FindString(strings.TrimLeft(s, " \t\n\r\v\f"))
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return n
	}
	switch f, _ := strconv.ParseFloat(s, 64); { // 0 for "", ±Inf out of range
	case math.IsInf(f, 0):
		return 0
	case f >= math.MaxInt64:
		return math.MaxInt64
	case f <= math.MinInt64:
		return math.MinInt64
	default:
		return int64(f)
	}
}

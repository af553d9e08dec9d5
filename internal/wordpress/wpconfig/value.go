package wpconfig

import (
	"strconv"
	"strings"

	"github.com/runctl/runctl/internal/phpserial"
)

// A value is nil, bool, int64, string, array, missing, *dotenv or *unknown.
type (
	value = phpserial.Value
	array = phpserial.Array
)

// An unknown is a value that only running PHP could give.
type unknown struct {
	at  position
	why string
	fix string
}

const plainFix = "give it a plain value"

func unknownAt(at position, why string) *unknown { return &unknown{at: at, why: why, fix: plainFix} }

// causes returns the doubt that follows from u. Where u has a fix of its own,
// that is the one to make.
func (u *unknown) causes(at position, why, fix string) *unknown {
	if u.fix != plainFix {
		return u
	}
	return &unknown{at: at, why: why + ", because " + u.why, fix: fix}
}

// missing is an environment variable that is not set. Tests and fallbacks see
// PHP's false or null. As text it is unknown rather than empty, because PHP's
// environment most likely has what ours lacks.
type missing struct {
	name string
	as   value
}

func plain(v value) value {
	if m, ok := v.(missing); ok {
		return m.as
	}
	return v
}

func firstUnknown(values ...value) *unknown {
	for _, v := range values {
		if u, ok := v.(*unknown); ok {
			return u
		}
	}
	return nil
}

// truthy converts a value that is not unknown to bool.
func truthy(v value) bool {
	switch v := plain(v).(type) {
	case nil:
		return false
	case bool:
		return v
	case int64:
		return v != 0
	case string:
		return v != "" && v != "0"
	case array:
		return len(v) > 0
	}
	return true
}

func toInt(v value) int64 { return phpserial.Int(plain(v)) }

func toString(v value, at position) (string, *unknown) {
	switch v := v.(type) {
	case nil:
		return "", nil
	case bool:
		if v {
			return "1", nil
		}
		return "", nil
	case int64:
		return strconv.FormatInt(v, 10), nil
	case string:
		return v, nil
	case missing:
		return "", &unknown{at: at, why: "the environment variable " + v.name + " is not set", fix: "set it for this process as it is set for PHP"}
	case *unknown:
		return "", v
	}
	return "", unknownAt(at, "an array or object is used as text")
}

// equal compares scalars as == or === does. The result is a bool or unknown.
func equal(a, b value, strict bool, at position) value {
	if u := firstUnknown(a, b); u != nil {
		return u
	}
	a, b = plain(a), plain(b)
	_, aArray := a.(array)
	_, bArray := b.(array)
	_, aBool := a.(bool)
	_, bBool := b.(bool)
	switch {
	case aArray && bArray:
	case strict:
		return a == b
	case aBool || bBool:
		return truthy(a) == truthy(b)
	case a == nil || b == nil:
		return !truthy(a) && !truthy(b) && a != "0" && b != "0"
	case !aArray && !bArray:
		x, _ := toString(a, at)
		y, _ := toString(b, at)
		// Two spellings of one number are equal too.
		if x == y || !numeric(x) || !numeric(y) || phpserial.IsIntKey(x) && phpserial.IsIntKey(y) {
			return x == y
		}
	}
	return unknownAt(at, "it needs a comparison that only PHP can make")
}

func numeric(s string) bool {
	_, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	return err == nil
}

func not(v value) value {
	if u := firstUnknown(v); u != nil {
		return u
	}
	return !truthy(v)
}

// operate applies a binary operator that needs both of its operands.
func operate(op string, a, b value, at position) value {
	if u := firstUnknown(a, b); u != nil {
		return u
	}
	switch op {
	case "==", "===":
		return equal(a, b, op == "===", at)
	case "!=", "<>", "!==":
		return not(equal(a, b, op == "!==", at))
	case ".":
		x, u := toString(a, at)
		if u != nil {
			return u
		}
		y, u := toString(b, at)
		if u != nil {
			return u
		}
		if len(x)+len(y) > maxFileSize {
			return unknownAt(at, "a string is too long")
		}
		return x + y
	}
	x, xInt := a.(int64)
	y, yInt := b.(int64)
	if xInt && yInt {
		if v, ok := map[string]value{"|": x | y, "&": x & y, "+": x + y, "<": x < y, "<=": x <= y, ">": x > y, ">=": x >= y}[op]; ok {
			return v
		}
	}
	return unknownAt(at, "it uses the operator "+op)
}

package phpstate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/phpserial"
)

// fields are a run, a message or an event. Those that were read hold
// [phpserial.Raw] values. The readers are as lenient as PHP's.
type fields phpserial.Array

// splitFields drops integer keys, as PHP does.
func splitFields(raw string) (fields, error) {
	array, err := phpserial.Split(raw)
	return slices.DeleteFunc(fields(array), func(e phpserial.Entry) bool {
		_, named := e.Key.(string)
		return !named
	}), err
}

// resplit is splitFields for text that this package has encoded.
func resplit(raw string) fields {
	f, _ := splitFields(raw)
	return f
}

func (f fields) encode() string { return phpserial.Marshal(phpserial.Array(f)) }

func (f *fields) set(name string, v phpserial.Value) {
	if i := f.index(name); i >= 0 {
		(*f)[i].Value = v
	} else {
		*f = append(*f, phpserial.Entry{Key: name, Value: v})
	}
}

func (f *fields) unset(name string) {
	if i := f.index(name); i >= 0 {
		*f = slices.Delete(*f, i, i+1)
	}
}

func (f fields) index(name string) int {
	return slices.IndexFunc(f, func(e phpserial.Entry) bool { return e.Key == name })
}

// raw returns a field in serialized form, or "" if it is missing.
func (f fields) raw(name string) string {
	if i := f.index(name); i >= 0 {
		return string(f[i].Value.(phpserial.Raw))
	}
	return ""
}

func (f fields) value(name string) phpserial.Value {
	raw := f.raw(name)
	if raw == "" {
		return nil
	}
	v, _ := phpserial.Unmarshal(raw) // the whole row has been checked
	return v
}

// text returns a string, a number or true as text, and anything else as "".
func (f fields) text(name string) string {
	switch v := f.value(name).(type) {
	case string:
		return v
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strings.Trim(phpserial.Marshal(v), "d:;")
	case bool:
		if v {
			return "1"
		}
	}
	return ""
}

// timeFormat is PHP's "c".
const timeFormat = "2006-01-02T15:04:05-07:00"

func formatTime(t time.Time) string { return t.UTC().Format(timeFormat) }

// time returns the start of 1970 for what is not a time since then.
func (f fields) time(name string) time.Time {
	t, err := time.Parse(time.RFC3339, f.text(name))
	if err != nil || t.Unix() < 0 || t.UTC().Year() > 9999 {
		t = time.Unix(0, 0)
	}
	return t.UTC()
}

func (f fields) array(name string) phpserial.Array {
	array, _ := f.value(name).(phpserial.Array)
	return array
}

// toObject returns an array as a JSON object, even if PHP would make a list of
// it, and nil for an empty one.
func toObject(array phpserial.Array) jsontext.Value {
	if len(array) == 0 {
		return nil
	}
	array = slices.Clone(array)
	array[0].Key = fmt.Sprint(array[0].Key)
	return phpserial.ToJSON(array)
}

// toList returns an array as a JSON list, and nil for an empty one. An array
// with names is the list's one element.
func toList(array phpserial.Array) jsontext.Value {
	if len(array) == 0 {
		return nil
	}
	list := make(phpserial.Array, len(array))
	for i, e := range array {
		if _, named := e.Key.(string); named {
			return phpserial.ToJSON(phpserial.Array{{Key: int64(0), Value: array}})
		}
		list[i] = phpserial.Entry{Key: int64(i), Value: e.Value}
	}
	return phpserial.ToJSON(list)
}

// toArray returns what json_decode makes of an object or a list, and an empty
// array for anything else.
func toArray(v jsontext.Value) phpserial.Array {
	if len(v) == 0 {
		return nil
	}
	decoded, _ := phpserial.FromJSON(v)
	array, _ := decoded.(phpserial.Array)
	return array
}

// lost returns sent if its PHP form reads back otherwise, as a nested {} or an
// integer past 64 bits does, and else nil.
func lost(sent, back jsontext.Value) jsontext.Value {
	if len(sent) == 0 {
		return nil
	}
	compact, err := jsontext.AppendFormat(nil, sent)
	if err != nil || len(compact) == len("{}") || string(compact) == string(back) {
		return nil
	}
	return compact
}

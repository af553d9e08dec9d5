package aisdk

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An object is the members of a JSON object, and nil for any other value.
type object map[string]jsontext.Value

func fieldsOf(value jsontext.Value) (fields object) {
	if value.Kind() == '{' {
		_ = json.Unmarshal(value, &fields) // it has been checked
	}
	return fields
}

func (o object) text(name string) string { return textOf(o[name]) }

// textOf returns a string or a number, and "" for any other value.
func textOf(value jsontext.Value) (text string) {
	if value.Kind() == '0' {
		return string(value)
	}
	_ = json.Unmarshal(value, &text) // any other kind leaves it empty
	return text
}

// or returns missing in place of a value that is absent or null.
func or(value jsontext.Value, missing string) jsontext.Value {
	if len(value) == 0 || value.Kind() == 'n' {
		return jsontext.Value(missing)
	}
	return value
}

package upgrade

import (
	"encoding/json"
	"slices"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

// wantSame fails the test unless each reply has all that the earlier one had.
func wantSame(t *testing.T, got, want []*Reply) {
	t.Helper()
	decode := func(r *Reply) (value any) {
		if err := json.Unmarshal(r.Body, &value); err != nil && len(r.Body) > 0 {
			t.Fatal(err)
		}
		return value
	}
	for i := range want {
		if !includes(decode(got[i]), decode(want[i])) {
			t.Errorf("a reply differs\n got %s\nwant %s", got[i].Body, want[i].Body)
		}
	}
}

// includes compares JSON values, and allows for fields that a release has added.
func includes(got, want any) bool {
	switch want := want.(type) {
	case Obj:
		fields, ok := got.(Obj)
		for name, value := range want {
			ok = ok && includes(fields[name], value)
		}
		return ok
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, includes)
	}
	return got == want
}

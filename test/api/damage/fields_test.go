package damage_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/record"
)

var everyValue = flag.Bool("every-value", false, "give each stored field every wrong value, and not one at random")

type damage struct{ name, row, value string }

// damages returns a wrong value for each field that the rows of one kind have.
func damages(t *testing.T, rows map[string]string, kind record.Kind, random *rand.Rand) (all []damage) {
	t.Helper()
	seen := map[string]bool{}
	// The longest rows come first, since they are those of the work under way.
	names := slices.SortedFunc(maps.Keys(rows), func(a, b string) int { return cmp.Compare(len(rows[b]), len(rows[a])) })
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, kind.Prefix()) }) {
		var row map[string]any
		decoder := json.NewDecoder(strings.NewReader(rows[name]))
		decoder.UseNumber()
		if err := decoder.Decode(&row); err != nil {
			t.Fatal(err)
		}
		eachField("", row["data"], func(path string, value any, set func(any)) {
			if seen[path] {
				return
			}
			seen[path] = true
			values := wrongValues(value)
			if !*everyValue {
				values = values[random.IntN(len(values)):][:1]
			}
			for _, wrong := range values {
				set(wrong)
				encoded, _ := json.Marshal(row)
				all = append(all, damage{fmt.Sprint(path, " = ", wrong), name, string(encoded)})
			}
			set(value)
		})
	}
	if len(all) == 0 {
		t.Fatalf("the scene has no row of the kind %s", kind)
	}
	return all
}

// eachField visits the members of a JSON value at every depth, and the ends of its lists.
func eachField(path string, value any, visit func(path string, value any, set func(any))) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			visit(path+"."+key, value[key], func(v any) { value[key] = v })
			eachField(path+"."+key, value[key], visit)
		}
	case []any:
		for _, i := range []int{0, len(value) - 1}[:min(len(value), 2)] {
			item := path + "." + strconv.Itoa(i)
			visit(item, value[i], func(v any) { value[i] = v })
			eachField(item, value[i], visit)
		}
	}
}

func wrongValues(value any) []any {
	switch value := value.(type) {
	case json.Number:
		return []any{0, -1, 1 << 20, 1<<63 - 1}
	case bool:
		return []any{!value}
	case string:
		if _, err := time.Parse(time.RFC3339, value); err == nil {
			return []any{nil, "1970-01-01T00:00:00Z", "9999-12-31T23:59:59Z"}
		}
		if slices.Contains([]string{"running", "approval_required", "completed", "failed"}, value) {
			return []any{"", "queued", "running", "cancelling", "approval_required", "stalled"}
		}
		return []any{"", "other"}
	case []any:
		return []any{nil, slices.Concat(value, value)}
	}
	return []any{nil, map[string]any{}}
}

package phpserial

import (
	"flag"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func drawValue(t *rapid.T, depth int) Value {
	scalar := rapid.OneOf(
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) any { return string(b) }),
		rapid.StringMatching(`[";:{}aisN0-9]*`).AsAny(),
		rapid.Just[any](Raw(`O:1:"A":1:{s:1:"p";d:1.0;}`)),
	)
	if depth == 0 || rapid.Bool().Draw(t, "scalar") {
		return scalar.Draw(t, "value")
	}
	a := Array{}
	for range rapid.IntRange(0, 24).Draw(t, "entries") {
		a = a.Set(rapid.StringMatching(`[-+0-9a";]{0,3}`).Draw(t, "key"), drawValue(t, depth-1))
	}
	return a
}

func TestRoundTrip(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		want := drawValue(t, 3)
		data := Marshal(want)
		if got, err := Unmarshal(data); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q decodes to %#v, %v", data, got, err)
		}
		if _, ok := want.(Array); ok {
			if entries, err := Split(data); err != nil || Marshal(entries) != data {
				t.Fatalf("%q splits into %q, %v", data, entries, err)
			}
		}
		if _, err := Unmarshal(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")]); err == nil {
			t.Fatalf("part of %q was accepted", data)
		}
	})
}

func TestRepeatedKeysInALongArray(t *testing.T) {
	var repeated, want Array
	for i := range int64(80) {
		repeated = append(repeated, Entry{i % 40, i})
	}
	want = repeated[40:]
	if got, err := Unmarshal(Marshal(repeated)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

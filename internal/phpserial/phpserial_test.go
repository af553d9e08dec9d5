package phpserial_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	. "github.com/runctl/runctl/internal/phpserial"
)

// A vector is some bytes, and what real PHP made of them.
type vector struct {
	Name         string
	Bytes        []byte `json:"bytes_b64"`
	OK           bool
	IsSerialized bool   `json:"wp_is_serialized"`
	Reserialized []byte `json:"reserialized_b64"`
	JSON         json.RawMessage
}

func vectors(t testing.TB) []vector {
	t.Helper()
	data, err := os.ReadFile("../../testdata/wordpress/php-serialize.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Vectors []vector }
	if err := json.Unmarshal(data, &file); err != nil || len(file.Vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	return file.Vectors
}

func TestVectors(t *testing.T) {
	for _, v := range vectors(t) {
		t.Run(v.Name, func(t *testing.T) {
			data := string(v.Bytes)
			if got := IsSerialized(data); got != v.IsSerialized {
				t.Errorf("IsSerialized = %v", got)
			}
			if v.Name == "unknown enum E:" || v.Name == "unknown class C:" {
				v.OK, v.Reserialized = true, nil // PHP's answer depends on the classes that it has loaded
			}
			got, err := Unmarshal(data)
			if (err == nil) != v.OK {
				t.Fatalf("Unmarshal: %v; PHP accepts it: %v", err, v.OK)
			}
			if _, err := Split(data); (err == nil) != (v.OK && data[0] == 'a') {
				t.Errorf("Split: %v", err)
			}
			if !v.OK {
				return
			}
			want := data
			if v.Reserialized != nil {
				want = string(v.Reserialized)
			}
			if Marshal(got) != want {
				t.Errorf("Marshal = %q, want %q", Marshal(got), want)
			}
			if v.JSON == nil {
				return
			}
			if strings.HasPrefix(v.Name, "R:") {
				got, _ = Split(data)
			}
			fromPHP, err := FromJSON(v.JSON)
			if err != nil {
				t.Fatal(err)
			}
			if string(ToJSON(got)) != string(ToJSON(fromPHP)) {
				t.Errorf("ToJSON = %s, want %s", ToJSON(got), v.JSON)
			}
		})
	}
}

func TestNestingLimitIsPHPs(t *testing.T) {
	for depth, ok := range map[int]bool{4096: true, 4097: false, 1 << 20: false} {
		for _, open := range []string{"a:1:{i:0;", `O:1:"A":1:{i:0;`} {
			_, err := Unmarshal(strings.Repeat(open, depth) + "N;" + strings.Repeat("}", depth))
			if (err == nil) != ok {
				t.Errorf("%s %d deep: %v", open, depth, err)
			}
		}
	}
}

func TestSplitMakesEntriesStandAlone(t *testing.T) {
	const object = `O:1:"A":1:{s:1:"p";d:1.0;}`
	got, err := Split(`a:4:{i:0;` + object + `i:1;a:2:{i:0;r:2;i:1;R:3;}i:2;R:4;i:3;r:5;}`)
	pair := Raw(`a:2:{i:0;` + object + `i:1;d:1.0;}`)
	want := Array{{int64(0), Raw(object)}, {int64(1), pair}, {int64(2), pair}, {int64(3), Raw(object)}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

func TestSplitRefusesReferencesThatItCannotCopy(t *testing.T) {
	doubling := "a:41:{i:0;a:0:{}"
	for i := 1; i <= 40; i++ {
		doubling += fmt.Sprintf("i:%d;a:2:{i:0;R:%d;i:1;R:%[2]d;}", i, i+1)
	}
	for cause, data := range map[string]string{
		"contains itself":   `a:1:{i:0;O:1:"A":1:{s:1:"p";r:2;}}`,
		"format of its own": `a:2:{i:0;C:1:"A":4:{i:1;}i:1;R:3;}`,
		"too much":          doubling + "}",
	} {
		if _, err := Unmarshal(data); err != nil {
			t.Errorf("%s: Unmarshal: %v", cause, err)
		}
		if _, err := Split(data); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: Split: %v", cause, err)
		}
	}
}

func TestSetCopies(t *testing.T) {
	a := append(make(Array, 0, 4), Entry{"a", true}, Entry{int64(7), nil})
	first, second := a.Set("b", 1), a.Set("c", 2)
	for want, got := range map[string]Array{
		`{"a":true,"7":null,"b":1}`: first,
		`{"a":true,"7":null,"c":2}`: second,
		`{"a":false,"7":"x"}`:       a.Set("7", "x").Set("a", false),
		`{"a":true,"7":null}`:       a,
	} {
		if string(ToJSON(got)) != want {
			t.Errorf("got %s, want %s", ToJSON(got), want)
		}
	}
	if _, ok := a.Get("7"); !ok {
		t.Error(`"7" does not find the key 7`)
	}
	if _, ok := a.Get("07"); ok {
		t.Error(`"07" finds the key 7`)
	}
}

func TestInt(t *testing.T) {
	for _, c := range []struct {
		v    Value
		want int64
	}{
		{nil, 0}, {true, 1}, {false, 0}, {int64(-3), -3},
		{-1.9, -1}, {math.NaN(), 0}, {math.Inf(1), 0}, {1e19, -8446744073709551616}, {-1e19, 8446744073709551616},
		{"", 0}, {" \n12abc", 12}, {"1e3", 1000}, {"1e", 1}, {"-.9e1", -9}, {"0x1A", 0}, {"abc", 0},
		{"9007199254740993", 9007199254740993}, {"99999999999999999999", math.MaxInt64}, {"-1e99", math.MinInt64}, {"1e999", 0},
		{Array{}, 0}, {Array{{"a", nil}, {"b", nil}}, 1},
		{Raw(`O:1:"A":0:{}`), 1}, {Raw(`s:2:"42";`), 42}, {Raw("R:2;"), 0},
	} {
		if got := Int(c.v); got != c.want {
			t.Errorf("Int(%#v) = %d, want %d", c.v, got, c.want)
		}
	}
}

func TestMaybeUnmarshal(t *testing.T) {
	for data, want := range map[string]Value{" i:5;\n": int64(5), " text ": " text ", `s:4:"i:5;";`: "i:5;", "d:INF;": "d:INF;"} {
		if got, err := MaybeUnmarshal(data); err != nil || got != want {
			t.Errorf("%q: got %#v, %v", data, got, err)
		}
	}
	if _, err := MaybeUnmarshal(`s:9:"secret";`); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a wrong length gave %v", err)
	}
}

func TestFromJSON(t *testing.T) {
	for raw, want := range map[string]string{
		`{"z":1,"5":{},"z":"\u00e9"}`:    `a:2:{s:1:"z";s:2:"é";i:5;a:0:{}}`,
		`[-0.0,1.0,1e2,1e999]`:           `a:4:{i:0;d:-0;i:1;d:1;i:2;d:100;i:3;d:INF;}`,
		` 9223372036854775808 `:          `d:9.223372036854776E+18;`,
		`[null,true,"\u0000"]`:           "a:3:{i:0;N;i:1;b:1;i:2;s:1:\"\x00\";}",
		`{"a":{"b":-9007199254740993}} `: `a:1:{s:1:"a";a:1:{s:1:"b";i:-9007199254740993;}}`,
	} {
		if got, err := FromJSON([]byte(raw)); err != nil || Marshal(got) != want {
			t.Errorf("%s: got %s, %v", raw, Marshal(got), err)
		}
	}
	for _, raw := range []string{"", "[", "[1,]", "[}", `{"a"}`, "{1:2}", "1 2", `"\ud800"`, "\"\xff\"", strings.Repeat("[", 513) + strings.Repeat("]", 513)} {
		if _, err := FromJSON([]byte(raw)); err == nil {
			t.Errorf("%.20q was accepted", raw)
		}
	}
}

func TestToJSONApproximates(t *testing.T) {
	for data, want := range map[string]string{
		"a:2:{i:0;d:NAN;i:1;d:-INF;}":                         `[null,null]`,
		"a:2:{s:1:\"\xff\";i:1;s:1:\"\xfe\";s:2:\"a\x80\";}":  `{"�":"a�"}`,
		"O:1:\"A\":2:{s:1:\"x\";r:1;s:4:\"\x00*\x00y\";i:2;}": `{"x":null}`,
		`O:1:"A":0:{}`:    `{}`,
		`E:8:"Suit:Red";`: `"Suit:Red"`,
		`C:1:"A":3:{abc}`: `null`,
	} {
		v, err := Unmarshal(data)
		if got := ToJSON(v); err != nil || string(got) != want {
			t.Errorf("%q: got %s, %v", data, got, err)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, v := range vectors(f) {
		f.Add(string(v.Bytes))
	}
	f.Fuzz(func(t *testing.T, data string) {
		if text, _ := MaybeUnmarshal(data); !IsSerialized(data) && Int(text) != Int(data) {
			t.Fatalf("plain text became %#v", text)
		}
		v, err := Unmarshal(data)
		entries, splitErr := Split(data)
		if err != nil {
			if splitErr == nil {
				t.Fatalf("Split accepts what Unmarshal refuses: %v", err)
			}
			return
		}
		if out := jsontext.Value(ToJSON(v)); !out.IsValid() {
			t.Fatalf("invalid JSON %s", out)
		}
		for _, e := range entries {
			if _, err := Unmarshal(Marshal(e.Value)); err != nil {
				t.Fatalf("entry %v does not stand alone: %v", e.Key, err)
			}
		}
		if strings.Contains(data, "r:") || strings.Contains(data, "R:") {
			return // dropping a repeated key renumbers references
		}
		once := Marshal(v)
		if again, err := Unmarshal(once); err != nil || Marshal(again) != once {
			t.Fatalf("%q became %q, %v", once, Marshal(again), err)
		}
	})
}

func FuzzFromJSON(f *testing.F) {
	for _, v := range vectors(f) {
		f.Add([]byte(v.JSON))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		v, err := FromJSON(raw)
		if err != nil || strings.Contains(Marshal(v), "INF;") {
			return
		}
		if again, err := FromJSON(ToJSON(v)); err != nil || Marshal(again) != Marshal(v) {
			t.Fatalf("%s became %s, %v", raw, ToJSON(again), err)
		}
	})
}

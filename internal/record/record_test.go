package record_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

var (
	table = store.Table{Name: "wp_options"}
	key   = record.Kind("run").Key(table, "abc")
)

type note struct {
	record.Base
	Text string         `json:"text"`
	Raw  jsontext.Value `json:"raw,omitzero"`
}

// Upgrade stands for a kind whose meaning changed in format 2.
func (n *note) Upgrade(int) { n.Text += " (upgraded)" }

func (n note) Valid() bool { return n.Text != "" }

// inTx runs test in a transaction on an empty table.
func inTx(t *testing.T, test func(*store.Tx) error) {
	t.Helper()
	st, err := store.Open(t.Context(), store.Options{SQLite: filepath.Join(t.TempDir(), "db"), LockWait: time.Minute, LockTTL: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	if err := errors.Join(st.CreateTable(t.Context(), table), st.Update(t.Context(), []store.Key{record.Lock.Key(table, "abc")}, nil, test)); err != nil {
		t.Fatal(err)
	}
}

func TestRowsAreASCIIAndComeBackAsPut(t *testing.T) {
	inTx(t, func(tx *store.Tx) error {
		for _, want := range []note{
			{Text: "plain"},
			{Text: "é 日本 🚀 \u2028 \uffff \x00 \\u00e9 \\é <&>"},
			{Text: "é", Raw: jsontext.Value(`{"z":"🚀","é":[12345678901234567890,1.0,{},[]],"a":"\\u0041"}`)},
		} {
			if err := record.Put(tx, key, want); err != nil {
				return err
			}
			if value, _, _ := tx.Get(key); strings.ContainsFunc(value, func(r rune) bool { return r >= utf8.RuneSelf }) {
				t.Errorf("the row is not ASCII: %s", value)
			}
			if got, err := record.Get[note](tx, key); err != nil || got.Text != want.Text || string(got.Raw) != string(want.Raw) {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		}
		return nil
	})
}

func TestDecodeRefusesWhatIsNotThisRow(t *testing.T) {
	const sound = `{"v":1,"name":"runctl_run_abc","data":{"text":"private"}}`
	if _, err := record.Decode[note](key, sound); err != nil {
		t.Fatal(err)
	}
	with := func(old, changed string) string { return strings.Replace(sound, old, changed, 1) }
	for value, reason := range map[string]string{
		"": "shape", "null": "shape", "[]": "shape", "a:0:{}": "shape", sound[:len(sound)-1]: "shape", sound + "{}": "shape",
		with(`"v":1,`, ``):                 "shape",
		with(`{"text":"private"}`, `null`): "shape",
		with(`"private"`, `""`):            "shape",
		with(`"private"`, `7`):             "shape",
		with(`}}`, `},"more":1}`):          "shape",
		with(`}}`, `,"text":"\u0041"}}`):   "shape",
		with(`"v":1`, `"v":4,"new":1`):     "version 4",
		with(`abc`, `abd`):                 "another row",
	} {
		_, err := record.Decode[note](key, value)
		if !errors.Is(err, store.ErrCorrupt) || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got %v, want a corrupt row, the words %q, and none of its text", value, err, reason)
		}
	}
}

func TestRewriteUpgradesARowOnceAndKeepsUnknownFields(t *testing.T) {
	inTx(t, func(tx *store.Tx) error {
		err := tx.Put(key, store.Text(`{"v":1,"name":"runctl_run_abc","data":{"later":{"b":1.0,"a":["\u00e9"]},"text":"old"}}`))
		for range 2 {
			row, getErr := record.GetOrZero[note](tx, key)
			err = errors.Join(err, getErr, record.Put(tx, key, row))
		}
		const want = `{"v":3,"name":"runctl_run_abc","data":{"text":"old (upgraded)","later":{"b":1.0,"a":["\u00e9"]}}}`
		if got, _, _ := tx.Get(key); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		return err
	})
}

func TestNeededRowIsCorruptUnlessSetAside(t *testing.T) {
	inTx(t, func(tx *store.Tx) error {
		if _, err := record.Need[note](tx, key); !errors.Is(err, store.ErrCorrupt) {
			t.Errorf("a missing row gave %v", err)
		}
		err := tx.Put(record.QuarantineKey(key), store.Text("junk"))
		if got, err := record.Need[note](tx, key); got != nil || err != nil {
			t.Errorf("a row that was set aside gave %v, %v", got, err)
		}
		return err
	})
}

func TestHashTellsListsApart(t *testing.T) {
	seen := map[string][]string{}
	for _, parts := range [][]string{{}, {""}, {"", ""}, {"ab"}, {"a", "b"}, {"ab", ""}, {"a:b"}, {"a\x00\x00\x00\x01b"}, {"AB"}} {
		hash := record.Hash(parts...)
		if other, ok := seen[hash]; ok {
			t.Errorf("%q and %q collide", parts, other)
		}
		seen[hash] = parts
	}
	// Stored rows go by these names: printf '\0\0\0\1a\0\0\0\1b' | sha256sum
	if got, want := record.Hash("a", "b"), "16275ef0f5d0eb9dd9e0a53277549fda5c886358a6872df23c797b13e11455bc"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestACacheServesOnlyTheBytesThatItDecoded(t *testing.T) {
	cache := record.NewCache[note](1, 1<<10)
	inTx(t, func(tx *store.Tx) error {
		putAndGet := func(text string) *note {
			if err := record.Put(tx, key, note{Text: text}); err != nil {
				t.Error(err)
			}
			got, err := cache.Get(tx, key)
			if err != nil || got.Text != text {
				t.Errorf("got %+v, %v, want %q", got, err, text)
			}
			return got
		}
		if first, again := putAndGet("one"), putAndGet("one"); first != again {
			t.Error("the same bytes were decoded twice")
		}
		large := strings.Repeat("x", 1<<10)
		if first, again := putAndGet(large), putAndGet(large); first == again {
			t.Error("a large row was kept")
		}
		putAndGet("two")

		if err := tx.Put(key, store.Text("{")); err != nil {
			return err
		}
		if _, err := cache.Get(tx, key); !errors.Is(err, store.ErrCorrupt) {
			t.Errorf("a row that has become corrupt gave %v", err)
		}
		if err := tx.Delete(key); err != nil {
			return err
		}
		got, err := cache.Get(tx, key)
		if got != nil {
			t.Errorf("a deleted row gave %+v", got)
		}
		return err
	})
}

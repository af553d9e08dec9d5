package phpstate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/client_golang/prometheus"
	"pgregory.net/rapid"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

var now = time.Date(2026, 12, 25, 10, 4, 17, 123456000, time.UTC)

func started(id, session, metadata string) *Run {
	r, _ := run.New(now, run.Start{ID: id, SessionID: session, Token: "token", Metadata: jsontext.Value(metadata)}, "log")
	return NewRun(r).With(r, 0, 0)
}

func mustDecode(t interface{ Fatal(...any) }, text string) *State {
	s, err := Decode(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func ids(runs []*Run) (ids []string) {
	for _, r := range runs {
		ids = append(ids, r.ID)
	}
	return ids
}

// Whatever mix of stored entries and changes a state is made of, it must agree
// with a plain list, and leave the states that it was cloned from alone.
func TestChangesAgreeWithAPlainList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state, model := &State{}, []*Run{}
		id, session := rapid.SampledFrom([]string{"a", "b", "c", "d"}), rapid.SampledFrom([]string{"s", "t"})
		change := func(do func(*rapid.T)) func(*rapid.T) {
			return func(t *rapid.T) {
				before, text := state, state.Encode()
				state = state.Clone()
				do(t)
				if before.Encode() != text {
					t.Fatal("a change reached the state that was cloned")
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": change(func(t *rapid.T) {
				r := started(id.Draw(t, "id"), session.Draw(t, "session"), fmt.Sprintf(`{"n":%d}`, rapid.Int().Draw(t, "n")))
				state.PutRun(r)
				model = slices.DeleteFunc(model, func(m *Run) bool { return m.ID == r.ID && m.Session != r.Session })
				if i := slices.Index(ids(model), r.ID); i >= 0 {
					model[i] = r
				} else {
					model = append(model, r)
				}
			}),
			"remove": change(func(t *rapid.T) {
				gone := id.Draw(t, "id")
				state.RemoveRun(gone)
				model = slices.DeleteFunc(model, func(m *Run) bool { return m.ID == gone })
			}),
			"queue": change(func(t *rapid.T) {
				item, _ := NewItem(queue.Message{ID: "m", Text: rapid.String().Draw(t, "text"), Attempt: 1}, "")
				state.PutQueue(session.Draw(t, "session"), slices.Repeat(Queue{item}, rapid.IntRange(0, 12).Draw(t, "length")))
			}),
			"reread": func(t *rapid.T) { state = mustDecode(t, state.Encode()) },
			"": func(t *rapid.T) {
				for _, session := range []string{"s", "t"} {
					want := slices.DeleteFunc(slices.Clone(model), func(m *Run) bool { return m.Session != session })
					if got := state.RunsIn(session); !slices.EqualFunc(got, want, func(a, b *Run) bool { return a.raw == b.raw }) {
						t.Fatalf("runs in %s = %v, want %v", session, ids(got), ids(want))
					}
				}
				if spare := state.Size() - len(state.Encode()); spare < 0 || spare > 64 {
					t.Fatalf("Size is off by %d", spare)
				}
			},
		})
	})
}

func TestJSONComesBackAsSent(t *testing.T) {
	for _, sent := range []string{
		`{"b":1,"a":[1.5,null,"é"]}`, `{"empty":{},"list":[]}`, `{"n":123456789012345678901234567890}`, `{"0":"a","1":"b"}`, `{"f":1.50}`,
	} {
		if got := mustDecode(t, stateOf(started("r", "s", sent))).Run("r").Load().Metadata; string(got) != sent {
			t.Errorf("metadata %s came back as %s", sent, got)
		}
		item, note := NewItem(queue.Message{ClientContext: jsontext.Value(sent), Attachments: jsontext.Value("[" + sent + "]"), Attempt: 1}, "")
		if m := note.Apply(item.Message); string(m.ClientContext) != sent || string(m.Attachments) != "["+sent+"]" {
			t.Errorf("%s came back as %s and %s", sent, m.ClientContext, m.Attachments)
		}
	}
}

func stateOf(runs ...*Run) string {
	s := &State{}
	for _, r := range runs {
		s.PutRun(r)
	}
	return s.Encode()
}

// phpSets changes a run's fields and leaves our extras, as PHP does.
func phpSets(r *Run, changes fields) *Run {
	f := resplit(r.raw)
	for _, e := range changes {
		f.set(e.Key.(string), e.Value)
	}
	return newRun(r.ID, f)
}

func TestPHPsChangesOutrankOurExtras(t *testing.T) {
	r := started("r", "s", `{"empty":{}}`)
	if got := r.Load(); !got.UpdatedAt.Equal(now) || got.StartedAt.Unix() != now.Unix() {
		t.Errorf("times = %v and %v, want %v", got.StartedAt, got.UpdatedAt, now)
	}
	stalled := r.Load()
	stalled.Expire(now)
	got := phpSets(r.With(stalled, 0, 0), fields{
		{Key: "status", Value: "completed"},
		{Key: "updated_at", Value: "2026-12-25T11:00:00+00:00"},
		{Key: "metadata", Value: phpserial.Array{{Key: "by", Value: "php"}}},
	}).Load()
	if got.Expired || got.Status != run.Completed || got.UpdatedAt.Hour() != 11 || string(got.Metadata) != `{"by":"php"}` {
		t.Errorf("run = %+v", got)
	}
}

func TestAChangeKeepsTheFieldsThatItDoesNotTouch(t *testing.T) {
	const object = `a:1:{s:1:"o";O:8:"stdClass":1:{s:1:"x";d:1.0;}}`
	r := phpSets(started("r", "s", ""), fields{{Key: "metadata", Value: phpserial.Raw(object)}, {Key: "theirs", Value: phpserial.Raw("i:+7;")}})
	next := r.Load()
	next.Cancel(now, nil)
	if raw := r.With(next, 0, 0).raw; !strings.Contains(raw, object) || !strings.Contains(raw, `s:6:"theirs";i:+7;`) {
		t.Errorf("run = %s", raw)
	}
}

func TestCacheDecodesOnlyWhatOthersWrote(t *testing.T) {
	reg := prometheus.NewRegistry()
	c, key := NewCache(store.UTF8MB4, reg), store.Table{Name: "wp_options"}.Key("state")
	read := func(text string, wantDecodes float64) *State {
		t.Helper()
		s, err := c.Decode(key, strings.Clone(text))
		if err != nil {
			t.Fatal(err)
		}
		metrics, err := reg.Gather()
		if err != nil {
			t.Fatal(err)
		}
		if got := metrics[0].GetMetric()[0].GetCounter().GetValue(); got != wantDecodes || s.Encode() != text {
			t.Fatalf("after %v decodes (want %v) the state is %s, want %s", got, wantDecodes, s.Encode(), text)
		}
		return s
	}
	theirs := stateOf(started("a", "s", ""))
	read(theirs, 1)
	ours := read(theirs, 1).Clone()
	ours.PutRun(started("b", "s", ""))
	read(ours.Encode(), 1)
	read(stateOf(started("z", "s", "")), 2) // as long as the first
}

func TestCacheIsBounded(t *testing.T) {
	c, text := NewCache(store.UTF8MB4, nil), strings.Repeat("x", maxCachedBytes/4)
	for i := range 8 {
		if _, err := c.Decode(store.Key{Name: fmt.Sprint(i)}, text); err == nil {
			t.Fatal("junk decoded")
		}
	}
	if c.rows.Len() != 3 {
		t.Errorf("%d rows of a quarter of the bound are cached", c.rows.Len())
	}
}

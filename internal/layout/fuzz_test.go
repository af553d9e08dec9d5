package layout

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/layout/phpstate"
	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// wholeRows returns a row of each kind, by name.
func wholeRows(t testing.TB) map[string]string {
	now, tied := time.Unix(1798193057, 0).UTC(), tie{"head", "epoch"}
	r, events := run.New(now, run.Start{ID: "r", SessionID: "s", Token: "t", Metadata: jsontext.Value(`{"a":{}}`)}, "log")
	m := queue.Message{ID: "m", SessionID: "s", RunID: "r", Text: "é", Attachments: jsontext.Value(`[1]`), CreatedAt: now, Attempt: 1}
	th := &thread{Epoch: "epoch", Touched: now, Active: []run.Brief{r.Brief()}, Queue: index{Issued: 3, Spans: []span{{2, 3}}}}

	state := &phpstate.State{}
	item, _ := phpstate.NewItem(m, "")
	state.PutRun(phpstate.NewRun(r).With(r, 1, 1))
	state.PutQueue("s", phpstate.Queue{item})
	state.PutEvents("r", state.Events("r").With(events[0]))

	rows := map[string]string{wordpress.StateName: state.Encode()}
	for name, data := range map[string]any{
		record.Ack.Prefix():     ackRow{tied, "c", now},
		record.Claim.Prefix():   claimRow{tied, []queue.Message{m}},
		record.Event.Prefix():   eventRow{"", "r", "log", events[0]},
		record.Head.Prefix():    head{Session: "s", Threads: []*thread{th}},
		record.Message.Prefix(): messageRow{tied, m},
		record.Replay.Prefix():  replayRow{tied, Replay{"k", "q", jsontext.Value(`{}`), now}},
		record.Run.Prefix():     runRow{tied, "", *r},
		markerName:              marker{Layout: RowsName},
	} {
		encoded, err := json.Marshal(map[string]any{"v": record.Version, "name": name, "data": data})
		if err != nil {
			t.Fatal(err)
		}
		rows[name] = string(encoded)
	}
	return rows
}

func TestCheckRowKnowsEachKind(t *testing.T) {
	rows := wholeRows(t)
	for name := range checks {
		key, value := store.Key{Name: name}, rows[name]
		if err := CheckRow(key, value); err != nil {
			t.Errorf("a whole row: %v", err)
		}
		if err := CheckRow(key, value[:len(value)/2]); !errors.Is(err, store.ErrCorrupt) {
			t.Errorf("half of %s: %v", name, err)
		}
	}
	damaged := strings.Replace(rows[wordpress.StateName], `"ours"`, `"hour"`, 1)
	if err := CheckRow(store.Key{Name: wordpress.StateName}, damaged); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("a run with damaged extras: %v", err)
	}
}

// FuzzStoredRow reads any bytes as each kind of row. They are corrupt or whole,
// and a state row that we accept can be used, changed and read again.
func FuzzStoredRow(f *testing.F) {
	rows := wholeRows(f)
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		f.Add(rows[name])
	}
	f.Add(`a:2:{s:4:"runs";a:2:{s:1:"a";a:2:{s:10:"session_id";i:5;s:8:"metadata";a:1:{i:0;O:1:"C":0:{}}}s:1:"b";R:3;}s:6:"events";N;}`)
	f.Fuzz(func(t *testing.T, value string) {
		for name := range checks {
			if err := CheckRow(store.Key{Name: name}, value); err != nil && !errors.Is(err, store.ErrCorrupt) {
				t.Fatalf("as %s: %v", name, err)
			}
			Needs(wordpress.Site{}, store.Key{Name: name}, value)
		}
		if state, err := phpstate.Decode(value); err == nil {
			text := reread(t, state)
			reread(t, changeAll(t, state))
			if state.Encode() != text {
				t.Fatal("changing a clone changed the state")
			}
		}
	})
}

func reread(t *testing.T, state *phpstate.State) string {
	text := state.Encode()
	if _, err := phpserial.Unmarshal(text); err != nil {
		t.Fatalf("PHP could not read %q: %v", text, err)
	}
	if again, err := phpstate.Decode(text); err != nil || again.Encode() != text || state.Size() < len(text) {
		t.Fatalf("%q, measured at %d bytes, does not read back as itself: %v", text, state.Size(), err)
	}
	return text
}

func changeAll(t *testing.T, state *phpstate.State) *phpstate.State {
	next := state.Clone()
	for id, entry := range state.Runs() {
		r := entry.Load()
		if r.Metadata != nil && !r.Metadata.IsValid() {
			t.Fatalf("metadata %q is not JSON", r.Metadata)
		}
		state.Events(id).Load(entry.Extras.Copied, entry.Extras.Rows)
		next.PutEvents(id, state.Events(id).With(r.Interrupt(time.Unix(1, 0))[0]))
		next.PutRun(entry.With(r, 0, 0))
	}
	for session, items := range state.Queues() {
		var copies phpstate.Queue
		for _, item := range items {
			again, _ := phpstate.NewItem(item.Message, item.Owner)
			copies = append(copies, again)
		}
		next.PutQueue(session, slices.Concat(items, copies))
	}
	return next
}

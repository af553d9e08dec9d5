package doctor

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi/phpstate"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/eventlog"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/usage"
	"github.com/runctl/runctl/internal/wake"
	"github.com/runctl/runctl/internal/wordpress"
)

// wholeRows returns a row of each kind, by name.
func wholeRows(t testing.TB) map[string]string {
	now, ref := time.Unix(1798193057, 0).UTC(), head.SessionRef{Head: "head", Epoch: "epoch"}
	r, events := run.New(now, run.Start{ID: "r", SessionID: "s", Token: "t", Metadata: jsontext.Value(`{"a":{}}`)}, "log")
	m := queue.Message{ID: "m", SessionID: "s", RunID: "r", Text: "é", Attachments: jsontext.Value(`[1]`), CreatedAt: now, Attempt: 1}
	owner := &head.OwnerState{Epoch: "epoch", Saved: chat.Saved{ChangedAt: now, Active: []run.Brief{r.Brief()}}}
	owner.Queue.Add(head.Back, []string{"slot"}, m.Size())
	_, event := eventlog.Log{Run: r}.Unchunk(events[0])
	entry := due.Row{Session: "s", OwnerLabel: "user:2"}

	state := &phpstate.State{}
	item, _ := phpstate.NewItem(m, "")
	state.PutRun(phpstate.NewRun(r).With(r, 1, 1))
	state.PutQueue("s", phpstate.Queue{item})
	state.PutEvents("r", state.Events("r").With(events[0]))

	values := map[string]string{wordpress.StateName: state.Encode(), lease.Kind.Prefix(): `a:1:{s:5:"token";s:1:"t";}`}
	for name, data := range map[string]any{
		head.AckKind.Prefix():       head.AckRow{Session: ref, Claim: "c", Until: now},
		eventlog.ChunkKind.Prefix(): eventlog.ChunkRow{Source: event.Source, Entries: eventlog.Chunk{jsontext.Value(`{"row":true}`)}},
		head.ClaimKind.Prefix():     head.ClaimRow{Session: ref, Messages: []queue.Message{m}},
		due.Kind.Prefix():           entry,
		due.ReceiptKind.Prefix():    due.Receipt{Session: entry, Token: "t", RunID: "r", Resumed: &run.Pause{ID: "p"}, Until: now},
		wake.Kind.Prefix():          wake.State{Limit: 2, Wakes: []wake.Wake{{ID: "w", Entry: "e"}}, Failures: []wake.Failure{{Site: 1}}},
		eventlog.EventKind.Prefix(): event,
		head.Kind.Prefix():          head.Head{Session: "s", Owners: []*head.OwnerState{owner}},
		rows.MessageKind.Prefix():   rows.MessageRow{Session: ref, Message: m},
		layout.ReplayKind.Prefix():  head.ReplayRow{Session: ref, Replay: layout.Replay{Key: "k", Request: "q", Result: jsontext.Value(`{}`), Until: now}},
		rows.RunKind.Prefix():       rows.RunRow{Session: ref, Run: *r},
		rows.TailKind.Prefix():      rows.Tail{Run: "r", From: 1, Entries: eventlog.Chunk{jsontext.Value(`"word"`)}, Micros: now.UnixMicro(), TTLMillis: 1},
		rows.HistoryKind.Prefix():   rows.HistoryRow{Session: ref, Runs: strings.Fields("a b c d e f g h")},
		rows.StepKind.Prefix():      rows.StepRow{Session: ref, Step: chat.Step{Name: "n", Status: chat.StepDone}},
		head.ErasureKind.Prefix():   head.Erasure{Head: "head", At: now, ID: "e"},
		due.WorkerKind.Prefix():     due.Worker{Attachment: "a", RenewedAt: now},
		usage.Kind.Prefix():         usage.Row{Day: usage.DayOf(now), Input: 1, Calls: 1},
		session.Kind.Prefix():       session.Ownership{OwnerType: "user", Owner: "o", WorkspaceType: "site", WorkspaceID: "1"},
		lease.FenceKind.Prefix():    jsontext.Value(`{"name":"l","fence":1,"grant":"g"}`),
		lease.ValueKind.Prefix():    jsontext.Value(`{"value":"v"}`),
		layout.MarkerNames()[0]:     layout.Marker{Layout: layout.RowsName},
	} {
		encoded, err := json.Marshal(map[string]any{"v": record.Version, "name": name, "data": data})
		if err != nil {
			t.Fatal(err)
		}
		values[name] = string(encoded)
	}
	return values
}

func rowOf(name, value string) store.Row { return store.Row{Key: store.Key{Name: name}, Value: value} }

func TestCheckRowKnowsEachKind(t *testing.T) {
	values := wholeRows(t)
	for _, kind := range catalog.Kinds() {
		if holdsAnyBytes := kind == record.Lock || kind == record.Quarantine; !holdsAnyBytes && values[kind.Prefix()] == "" {
			t.Errorf("add a %s row to wholeRows", kind)
		}
	}
	for name, value := range values {
		if fault := corruption(rowOf(name, value)); fault != "" {
			t.Errorf("a whole %s %s", name, fault)
		}
		if corruption(rowOf(name, value[:len(value)/2])) == "" {
			t.Errorf("half of %s passes", name)
		}
	}
	if corruption(rowOf(wordpress.StateName, strings.Replace(values[wordpress.StateName], `"ours":true`, `"ours":1234`, 1))) == "" {
		t.Error("a run with damaged extras passes")
	}
}

// FuzzStoredRow reads any bytes as each kind of row. None causes a panic,
// and a state row that we accept can be used, changed and read again.
func FuzzStoredRow(f *testing.F) {
	values := wholeRows(f)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		f.Add(values[name])
	}
	f.Add(`a:2:{s:4:"runs";a:2:{s:1:"a";a:2:{s:10:"session_id";i:5;s:8:"metadata";a:1:{i:0;O:1:"C":0:{}}}s:1:"b";R:3;}s:6:"events";N;}`)
	f.Fuzz(func(t *testing.T, value string) {
		for name := range values {
			corruption(rowOf(name, value))
			catalog.Needs(wordpress.Site{}, rowOf(name, value))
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

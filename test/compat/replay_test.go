package compat_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/run"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/wordpress"
)

// differences are the recorded calls that runctl answers otherwise, by
// operation and subject, with its answer. docs/agents-api.md gives the reasons.
var differences = map[string]func(*Reply){
	// A finish with a status that ends nothing.
	"finish_run run_queued":    func(r *Reply) { r.Refused(400, "invalid_request") },
	"finish_run run_succeeded": func(r *Reply) { r.Refused(400, "invalid_request") },
	// A cancel after the end, and the event that PHP logs for it.
	"list_events run_cancel_after_done":       func(r *Reply) { r.Has("events.*.id", "[0 1]").Has("has_more", false) },
	"list_events run_cancel_after_done again": func(r *Reply) { r.Has("events", "[]") },
	// A repeated reservation.
	"claim_pending_run run_pending again": func(r *Reply) { r.Want(200).Has("session_id", "pending:run_pending") },
	// PHP gives this message to run_stalled, whose id sorts last.
	"queue_message 42": func(r *Reply) { r.Want(202).Has("run_id", "run_interrupted").Has("position", 3) },
}

// unlikeInRow are the runs whose entries those differences reach.
var unlikeInRow = []string{"run_queued", "run_succeeded", "run_cancel_after_done"}

func TestReplayGivesPHPsResults(t *testing.T) {
	eachDump(t, func(t *testing.T, env *Env, d dump) {
		wrote := map[[2]string]string{}
		for _, row := range d.Rows {
			if strings.HasPrefix(row.Name, wordpress.StateName) {
				wrote[[2]string{row.Table, row.Name}] = stored(t, env, row.Table, row.Name)
			}
		}
		for row := range wrote {
			column := map[bool]string{false: "option_name", true: "meta_key"}[row[0] == "wp_sitemeta"]
			env.DB.MustExec("DELETE FROM "+row[0]+" WHERE "+column+"=?", row[1])
		}
		p := &player{t: t, posts: env.Start(t).Client, workers: map[string]worker{}, played: map[string]int{}}
		env.Config.Sessions = "table"
		p.table = env.Start(t).Client

		for _, op := range d.Operations {
			if !strings.Contains(op.Op, "::") { // the others are Data Machine's leases
				p.play(op)
			}
		}
		for name := range differences {
			if base, again := strings.CutSuffix(name, " again"); p.played[base] == 0 || again && p.played[base] < 2 {
				t.Errorf("no recorded call is %q", name)
			}
		}
		for row, php := range wrote {
			compareRows(t, stored(t, env, row[0], row[1]), php)
		}
	})
}

// A player makes recorded calls through runctl.
type player struct {
	t            *testing.T
	posts, table *Client
	// PHP finishes a run without its owner or token, so we remember them.
	workers map[string]worker
	played  map[string]int
}

type worker struct {
	client *Client
	token  string
}

type arguments struct {
	RunID                        string `json:"run_id"`
	SessionID                    string `json:"session_id"`
	Token                        string `json:"claim_token"`
	Status, Store, Cursor, Agent string
	Limit                        int
	Metadata, Message            json.RawMessage
	Attachments                  json.RawMessage
	ClientContext                json.RawMessage `json:"client_context"`
}

func (p *player) play(op operation) {
	var args arguments
	if err := json.Unmarshal(op.Args, &args); err != nil {
		p.t.Fatal(err)
	}
	name := op.Op + " " + args.RunID + map[bool]string{true: string(args.Message)}[args.RunID == ""]
	p.played[name]++
	reply := p.call(op, args)
	if check := differences[name+strings.Repeat(" again", p.played[name]-1)]; check != nil {
		check(reply)
		return
	}
	switch want := op.Result.(type) {
	case nil:
		reply.Refused(404, "not_found")
	case []any:
		compareJSON(p.t, name, reply.Want(200).At("messages"), want)
	case map[string]any:
		if code, refused := want["error"].(string); refused {
			reply.Has("code", strings.TrimPrefix(code, "agents_chat_run_"))
			return
		}
		if op.Op == "list_events" { // PHP's page repeats the run, and runctl's cursor is never empty
			want = Obj{"events": want["events"], "has_more": want["has_more"]}
		}
		if op.Op == "queue_message" { // PHP's reply is a run with these left empty
			delete(want, "metadata")
		}
		var got any
		if err := json.Unmarshal(reply.Body, &got); err != nil {
			p.t.Fatal(err)
		}
		compareJSON(p.t, name, got, want)
	}
}

func (p *player) call(op operation, args arguments) *Reply {
	c := op.caller(p.posts)
	if args.Store == "dm" {
		c = op.caller(p.table)
	}
	runPath, sessionPath := "/v1/runs/"+url.PathEscape(args.RunID), "/v1/sessions/"+url.PathEscape(args.SessionID)
	switch op.Op {
	case "start_run", "claim_pending_run":
		return p.start(c, args)
	case "finish_run":
		w, known := p.workers[args.RunID]
		if !known {
			w = worker{c, "a token"}
		}
		if run.Status(args.Status).Paused() {
			return w.client.Post(runPath+"/heartbeat", Obj{"claim_token": w.token, "status": args.Status})
		}
		return w.client.Post(runPath+"/finish", Obj{"claim_token": w.token, "status": args.Status})
	case "request_cancel":
		return c.Post(runPath+"/cancel", nil)
	case "get_run":
		return c.Get(runPath)
	case "list_events":
		return c.Get(fmt.Sprintf("%s/events?cursor=%s&limit=%d", runPath, args.Cursor, args.Limit))
	case "claim_queued_messages":
		return c.Post(sessionPath+"/claim", nil)
	case "queue_message":
		body := given(Obj{"run_id": args.RunID, "agent": args.Agent, "message": args.Message, "attachments": args.Attachments, "client_context": args.ClientContext})
		if string(args.Attachments) == `"nope"` { // PHP drops what it cannot use
			c.Post(sessionPath+"/messages", body).Refused(400, "invalid_request")
			delete(body, "attachments")
			body["message"] = string(args.Message)
		}
		return c.Post(sessionPath+"/messages", body)
	}
	p.t.Fatalf("unknown operation %s", op.Op)
	return nil
}

// start takes the token out of the metadata, where PHP has it.
func (p *player) start(c *Client, args arguments) *Reply {
	if args.Metadata != nil {
		value, err := phpserial.FromJSON(args.Metadata)
		if err != nil {
			p.t.Fatal(err)
		}
		metadata := value.(phpserial.Array)
		if token, ok := metadata.Get("_claim_token"); ok {
			args.Token = token.(string)
		}
		args.Metadata = phpserial.ToJSON(without(metadata, "_claim_token"))
	}
	reply := c.Post("/v1/runs", given(Obj{"run_id": args.RunID, "session_id": args.SessionID, "claim_token": args.Token, "metadata": args.Metadata}))
	if reply.Status == 201 {
		p.workers[args.RunID] = worker{c, reply.Text("claim_token")}
	}
	return reply
}

func given(body Obj) Obj {
	for name, value := range body {
		if text, ok := value.(string); ok && text == "" {
			delete(body, name)
		}
	}
	return body
}

func without(array phpserial.Array, keys ...string) phpserial.Array {
	return slices.DeleteFunc(slices.Clone(array), func(e phpserial.Entry) bool { return slices.Contains(keys, fmt.Sprint(e.Key)) })
}

// compareJSON checks that got has all that PHP answered, times and generated ids aside.
func compareJSON(t *testing.T, path string, got, want any) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, value := range want {
			if !strings.HasSuffix(key, "_at") && key != "queued_message_id" {
				compareJSON(t, path+"."+key, object[key], value)
			}
		}
	case []any:
		list, _ := got.([]any)
		if object, _ := got.(map[string]any); got == nil || len(list)+len(object) != len(want) { // PHP's [] is also {}
			t.Errorf("%s is %v, and PHP's %v", path, got, want)
			return
		}
		for i := range list {
			compareJSON(t, fmt.Sprint(path, ".", i), list[i], want[i])
		}
	default:
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s is %v, and PHP's %v", path, got, want)
		}
	}
}

// generated matches times and message ids, which keep their lengths.
var generated = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00|queued_[0-9a-f]{32}`)

// compareRows checks that the replay wrote each entry in the bytes that PHP did.
func compareRows(t *testing.T, ours, php string) {
	t.Helper()
	same := func(what string, got, want phpserial.Array) {
		t.Helper()
		if got, want := generated.ReplaceAllString(phpserial.Marshal(got), "*"), generated.ReplaceAllString(phpserial.Marshal(want), "*"); got != want {
			t.Errorf("%s:\n ours %s\nPHP's %s", what, got, want)
		}
	}
	for _, section := range []string{"runs", "queues", "events"} {
		if got, want := len(dig(t, ours, section)), len(dig(t, php, section)); got != want {
			t.Errorf("the row has %d %s, and PHP's %d", got, section, want)
		}
	}
	for _, e := range dig(t, php, "runs") {
		id, want := e.Key.(string), e.Value.(phpserial.Array)
		if slices.Contains(unlikeInRow, id) {
			continue
		}
		got := without(dig(t, ours, "runs", id), "_runctl")
		if token, _ := want.Get("_claim_token"); token == "" { // runctl always makes one
			got = got.Set("_claim_token", "")
		}
		same("run "+id, got, want)
		if status, _ := want.Get("status"); !run.Status(status.(string)).Paused() { // PHP calls a pause run_finished
			same("events of "+id, dig(t, ours, "events", id), dig(t, php, "events", id))
		}
	}
	for _, e := range dig(t, php, "queues") {
		for i, item := range e.Value.(phpserial.Array) {
			got, want := dig(t, ours, "queues", e.Key.(string), fmt.Sprint(i)), item.Value.(phpserial.Array)
			if text, _ := want.Get("message"); text == "42" {
				got, want = without(got, "run_id"), without(want, "run_id")
			}
			same(fmt.Sprint("message ", i, " of ", e.Key), without(got, "agent"), without(want, "agent")) // PHP makes a slug of it
		}
	}
}

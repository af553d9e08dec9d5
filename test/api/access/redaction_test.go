package access_test

import (
	"cmp"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestRedactionShowsCountsAndHidesSecrets(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	page := c.With("Authorization", "Bearer "+c.Post("/v1/tokens", Obj{"session_id": "s"}).Text("token"))
	for sent, want := range map[string]string{ // "" is as sent, and X is "[redacted]"
		`{"input_tokens":812,"token":1.50,"raw":false,"has_output":true,"workflow_step":-1e3}`: "",
		`{"usage":{"output_tokens_details":{"reasoning_tokens":5},"session_tokens":9}}`:        "",
		`{"tokens_per_step":[1,2,[3]],"other":{"a":"text","b":[],"c":{},"d":null}}`:            "",

		`{"token":"hush","input_tokens":"812","raw":null}`:               `{"token":X,"input_tokens":X,"raw":X}`,
		`{"output":{"text":"hush","ms":7,"parts":["hush",{"ok":true}]}}`: `{"output":{"text":X,"ms":7,"parts":[X,{"ok":true}]}}`,
		`{"tokens":{"hush":"a","b":["c"]},"raw":[]}`:                     `{"tokens":X,"raw":X}`,

		`{"password":1234,"Client_Secret":5,"api-key":6,"nonce":7,"cookie":true}`: `{"password":X,"Client_Secret":X,"api-key":X,"nonce":X,"cookie":X}`,
		`{"access_token":123456,"claimToken":7,"token_secret":8}`:                 `{"access_token":X,"claimToken":X,"token_secret":X}`,
		`{"raw":{"n":1,"password":1234},"output":{"secret":5}}`:                   `{"raw":{"n":1,"password":X},"output":X}`,
		`{"credentials":{"input_tokens":1},"p\u0061ssword":1}`:                    `{"credentials":X,"password":X}`,
	} {
		want = `"metadata":` + strings.ReplaceAll(cmp.Or(want, sent), "X", `"[redacted]"`)
		c.Post("/v1/runs/r/events", `{"claim_token":"t","type":"x","metadata":`+sent+`}`).Want(201)
		if got := string(page.Get("/v1/runs/r/events").Want(200).Body); !strings.Contains(got, want) {
			t.Errorf("a browser does not see %s in %s", want, got[strings.LastIndex(got, `"metadata"`):])
		}
	}
}

func TestToolsAndPausesHideOnlyCredentials(t *testing.T) {
	t.Parallel()
	const (
		sent  = `{"content":{"raw":"New text"},"output_format":"html","user_pass":"hush","token":"hush"}`
		shown = `{"content":{"raw":"New text"},"output_format":"html","user_pass":"[redacted]","token":"[redacted]"}`
	)
	c := SQLite(t).Start(t).As("user:1")
	c.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	c.Post("/v1/sessions/s/messages", Obj{"message": "hello", "without_run": true}).Want(202)
	page := c.With("Authorization", "Bearer "+c.Post("/v1/tokens", Obj{"session_id": "s"}).Text("token"))
	job := c.Post("/v1/jobs/take", nil).Want(201)
	path := "/v1/runs/" + job.Text("run_id")
	claim := `{"claim_token":"` + job.Text("claim_token") + `",`
	for _, eventType := range []string{"tool_call", "tool_result", "note"} {
		c.Post(path+"/events", claim+`"type":"`+eventType+`","metadata":{"input":`+sent+`}}`).Want(201)
	}
	c.Post(path+"/pause", claim+`"request":`+sent+`}`).Want(200)
	paused := page.Get(path).Want(200)
	if !strings.Contains(string(paused.Body), shown) {
		t.Errorf("the run is shown as %s", paused.Body)
	}
	c.Post(path+"/resume", `{"pause_id":"`+paused.Text("pause.id")+`","answer":`+sent+`}`).Want(200)
	events := string(page.Get(path + "/events").Want(200).Body)
	if strings.Count(events, shown) != 4 || strings.Contains(events, "hush") {
		t.Errorf("want the call, the result, the request and the answer, but not the note, in %s", events)
	}
}

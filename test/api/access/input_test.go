package access_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

const (
	formType = "application/x-www-form-urlencoded"
	jsonType = "application/json"
)

// clientWithRun returns a client whose owner has the session "s", with the run "r".
func clientWithRun(t *testing.T, env *Env) *Client {
	t.Helper()
	c := env.Start(t).As("user:2")
	c.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	c.Post("/v1/runs", Obj{"run_id": "r", "session_id": "s", "claim_token": "t"}).Want(201)
	return c
}

func wantCause(t *testing.T, reply *Reply, cause string) {
	t.Helper()
	if !strings.Contains(reply.Text("detail"), cause) {
		t.Errorf("%s does not name %q", reply.Body, cause)
	}
}

func TestInputFormsGiveTheCleanResult(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	const clean = `{"message":"a+b=c & Zoë/🚀","run_id":"r"}`
	for name, sent := range map[string]struct{ contentType, body string }{
		"JSON":                    {jsonType, clean},
		"with a charset":          {"Application/JSON; charset=UTF-8", clean},
		"curl's default type":     {formType, clean},
		"fetch's default type":    {"text/plain;charset=UTF-8", clean},
		"plain text":              {"text/plain", clean},
		"no type":                 {"", clean},
		"a byte-order mark":       {formType, "\ufeff" + clean + "\r\n"},
		"indented":                {jsonType, "\n{\r\n\t\"message\" : \"a+b=c & Zoë/🚀\"\r\n}\n"},
		"json_encode's escapes":   {jsonType, `{"message":"a+b=c \u0026 Zo\u00eb\/\ud83d\ude80"}`},
		"form fields":             {formType + "; charset=UTF-8", "run_id=r&message=" + url.QueryEscape("a+b=c & Zoë/🚀")},
		"a form that holds JSON":  {formType, "attachments=%5B%5D&client_context=&message=" + url.QueryEscape("a+b=c & Zoë/🚀")},
		"[] for an empty object":  {jsonType, `{"message":"a+b=c & Zoë/🚀","client_context":[],"attachments":[]}`},
		"null for absent fields":  {jsonType, `{"message":"a+b=c & Zoë/🚀","run_id":null,"agent":null,"client_context":null,"attachments":null}`},
		"spaces around a run id":  {jsonType, `{"message":"a+b=c & Zoë/🚀","run_id":" r\n"}`},
		"an escaped field's name": {jsonType, `{"m\u0065ssage":"a+b=c & Zoë/🚀"}`},
	} {
		t.Run(name, func(t *testing.T) {
			c := c.For(t)
			c.With("Content-Type", sent.contentType).Post("/v1/sessions/s/messages", sent.body).Want(202)
			c.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", []string{"a+b=c & Zoë/🚀"}).
				Has("messages.0.run_id", "r").Has("messages.0.client_context", Obj{}).Has("messages.0.attachments", []any{})
		})
	}
}

func TestInputEmptyBodies(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	for _, body := range []string{"", " \r\n", "\ufeff", "{}", "[]", "[ ]", "null"} {
		for _, contentType := range []string{"", formType, jsonType, "text/plain"} {
			c.Post("/v1/sessions/s/messages", Obj{"message": "m"}).Want(202)
			c.With("Content-Type", contentType).Post("/v1/sessions/s/claim", body).Want(200).Has("messages.*.message", []string{"m"})
		}
	}
}

func TestInputScalarsInOtherTypes(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	c.Post("/v1/sessions", `{"session_id":42}`).Want(201).Has("session_id", "42")
	c.Post("/v1/runs", `{"run_id":12345678901234567890123,"session_id":42,"claim_token":7,"ttl_seconds":"60"}`).Want(201)
	const run = "/v1/runs/12345678901234567890123"
	for range 3 {
		c.Post("/v1/sessions/42/messages", `{"message":1.50}`).Want(202)
	}
	for _, yes := range []string{`true`, `"true"`, `"TRUE"`, `"1"`, `1`} {
		c.Post(run+"/finish", `{"claim_token":"7","if_drained":`+yes+`}`).Refused(409, "queue_not_empty")
	}
	c.Post("/v1/sessions/42/claim", `{"limit":" 1 "}`).Has("messages.*.message", []string{"1.50"})
	c.Post("/v1/sessions/42/claim", `{"limit":1.0}`).Has("queued", 1)
	for _, no := range []string{`false`, `"false"`, `"0"`, `0`, `""`} { // PHP casts false to ""
		c.Post(run+"/finish", `{"claim_token":"7","if_drained":`+no+`}`).Want(200)
	}
}

func TestInputSlashesDoNotRedirect(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	for _, path := range []string{"/v1/sessions/s/messages/", "//v1/sessions/s/messages", "/v1//sessions/s/messages//", "/v1/sessions/%20s%20/messages"} {
		c.Post(path, Obj{"message": "m"}).Want(202).Has("session_id", "s") // a redirect would have made it a GET
	}
}

func TestInputIdsAreAnyText(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		c := env.Start(t).As("user:2")
		// Several differ only as a collation, a URL or SQL would overlook.
		for _, id := range []string{
			"gen-a", "Gen-A", "gén-a", "ge\u0301n-a", "a/b", "a%2Fb", "a//b/", "a b", "a+b", "100%", "a?b#c", `'";\ --`, "日本語🚀", "claim",
			strings.Repeat("é", 127) + "x",
		} {
			path := url.PathEscape(id)
			c.Post("/v1/sessions", Obj{"session_id": id}).Want(201)
			c.Post("/v1/runs", Obj{"run_id": id, "session_id": id}).Want(201)
			c.Get("/v1/runs/"+path).Want(200).Has("run_id", id).Has("session_id", id)
			c.Post("/v1/sessions/"+path+"/messages", Obj{"message": "m"}).Want(202).Has("position", 1).Has("run_id", id)
			c.Post("/v1/leases/"+path+"/acquire", Obj{"ttl_seconds": 60}).Want(201).Has("name", id)
		}
	})
}

func TestInputJSONComesBackAsSent(t *testing.T) {
	t.Parallel()
	const object = `{"z":1,"a":{},"m":[],"big":12345678901234567890123,"f":1.50,"e":1e400,"0":null,"":"<é🚀\u0000\"\\>","l":[{},[]]}`
	Each(t, func(t *testing.T, env *Env) {
		c := clientWithRun(t, env)
		c.Post("/v1/runs", `{"run_id":"m","session_id":"s","metadata":`+object+`}`).Want(201)
		c.Post("/v1/runs/r/events", `{"claim_token":"t","type":"x","metadata":`+object+`}`).Want(201)
		c.Post("/v1/sessions/s/messages", `{"message":"m","attachments":[`+object+`],"client_context":`+object+`}`).Want(202)
		for _, check := range []struct {
			reply *Reply
			want  string
		}{
			{c.Get("/v1/runs/m"), `"metadata":` + object},
			{c.Get("/v1/runs/r/events"), `"metadata":` + object},
			{c.Post("/v1/sessions/s/claim", nil), `"attachments":[` + object + `],"client_context":` + object},
		} {
			if !strings.Contains(string(check.reply.Body), check.want) {
				t.Errorf("%s lacks %s", check.reply.Body, check.want)
			}
		}
	})
}

func TestInputRefusalsNameTheCause(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	const messages, runs = "/v1/sessions/s/messages", "/v1/runs"
	for _, bad := range []struct{ path, body, cause string }{
		{messages, `{"mesage":"m"}`, `unknown field "mesage"`},
		{messages, `{"Message":"m"}`, `unknown field "Message"`},
		{messages, `{"message":"m","session_owner":{"type":"user","key":"2"}}`, "Runctl-Owner"},
		{messages, `{"message":"m","workspace":{}}`, "Runctl-Workspace"},
		{messages, `message=m&client_context%5Btab%5D=1`, "wp_json_encode"},
		{messages, `attachments[]=1&message=m`, "wp_json_encode"},
		{messages, `message=m&client_context=Array`, "client_context is not valid JSON"},
		{messages, "{\"message\":\"Zo\xeb\"}", "UTF-8"},
		{messages, "\xff\xfe{\x00=\x00}\x00", "UTF-8"},
		{messages, `message=Zo%EB`, "UTF-8"},
		{messages, `message=100%`, "form-encoded"},
		{messages, `{"message":"\ud83d"}`, "surrogate"},
		{messages, `{"message":"a","message":"b"}`, `repeated key, "message"`},
		{messages, `{"message":"a","client_context":{"k":1,"k":2}}`, `repeated key, "k"`},
		{messages, `message=a&message=b`, "repeated key"},
		{messages, `{"message":"a"}{"message":"b"}`, "data after the JSON"},
		{messages, `{"message":"a"`, "ends too soon"},
		{messages, `{"message":"a",}`, "not valid JSON"},
		{messages, `'{"message":"a=b"}'`, "not valid JSON"},
		{messages, `"{\"message\":\"a=b\"}"`, "must be a JSON object"},
		{messages, `[{"message":"a"}]`, "must be a JSON object"},
		{messages, ``, "message is required"},
		{messages, `{"message":{"text":"m"}}`, "message must be a string"},
		{messages, `{"message":"m","attachments":{"1":"x"}}`, "array_values"},
		{messages, `{"message":"m","client_context":[1]}`, "client_context must be a JSON object"},
		{messages + "?message=m", ``, "in the body"},
		{runs, `{"run_id":""}`, "run_id is empty"},
		{runs, `{"run_id":" "}`, "run_id is empty"},
		{runs, `{"run_id":"a\u0000"}`, "run_id has a control character"},
		{runs, `{"run_id":"a\nb"}`, "run_id has a control character"},
		{runs, `{"run_id":1.5}`, "run_id must be a string or a whole number"},
		{runs, `{"run_id":false}`, "run_id must be a string or a whole number"},
		{runs, `{"run_id":"` + strings.Repeat("é", 128) + `"}`, "run_id is longer than 255 bytes"},
		{runs, `{"session_id":"pending:r"}`, "pending:"},
		{runs, `{"ttl_seconds":0}`, "ttl_seconds must be a number from 1"},
		{runs, `{"ttl_seconds":"NaN"}`, "ttl_seconds must be a number from 1"},
		{runs, `{"ttl_seconds":1.5}`, "ttl_seconds must be a whole number"},
		{runs, `{"on_busy":"wait"}`, "allow, reject, interrupt, enqueue"},
		{runs, `{"session_id":"s","message":"m"}`, "on_busy: enqueue"},
		{"/v1/sessions", `{"session_id":" pending:x"}`, "pending:"},
		{"/v1/runs/r/finish", `{"claim_token":"t","if_drained":"maybe"}`, "if_drained must be true or false"},
		{"/v1/runs/a%0Ab/cancel", ``, "run_id has a control character"},
		{"/v1/runs/%FF/cancel", ``, "run_id is not valid UTF-8"},
		{"/v1/runs/%20/cancel", ``, "run_id is empty"},
		{"/v1/slots/acquire", `{"ttl_seconds":1,"scopes":[{"scope":"a","limit":1},{"scope":"b","max":1}]}`, `"scopes[1].max"`},
	} {
		wantCause(t, c.With("Content-Type", formType).Post(bad.path, bad.body).Refused(400, "invalid_request"), bad.cause)
	}
	for query, cause := range map[string]string{"wait=1": `"wait"`, "limit=1&limit=2": "repeated key", "cursor=x": "cursor", "limit=%zz": "form-encoded"} {
		wantCause(t, c.Get("/v1/runs/r/events?"+query).Refused(400, "invalid_request"), cause)
	}
	wantCause(t, c.With("Content-Type", jsonType).Post(messages, "message=m").Refused(400, "invalid_request"), "wp_json_encode")
	wantCause(t, c.With("Content-Type", "multipart/form-data; boundary=x").Post(messages, "--x").Refused(415, "unsupported_media_type"), jsonType)
	wantCause(t, c.With("Content-Type", "text/plain").Post(messages, "message=1+1").Refused(415, "unsupported_media_type"), formType)
	wantCause(t, c.With("Content-Type", "text/plain").Post(messages, "hello").Refused(400, "invalid_request"), "not valid JSON")
	wantCause(t, c.With("Content-Type", "text/plain; charset=ISO-8859-1").Post(messages, "{\"message\":\"Zo\xeb\"}").Refused(400, "invalid_request"), "UTF-8")
	wantCause(t, c.With("Content-Encoding", "gzip").Post(messages, "x").Refused(415, "unsupported_media_type"), "Content-Encoding")

	c.Get("/v1/sessions/s").Has("queued", 0).Has("active_run_ids", []string{"r"})
}

func TestInputLimits(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	const messages = "/v1/sessions/s/messages"
	sized := func(n int) string { return `{"message":"` + strings.Repeat("x", n-len(`{"message":""}`)) + `"}` }
	c.Post(messages, sized(1<<20)).Want(202)
	c.Post(messages, sized(1<<20+1)).Refused(413, "too_large")

	nested := func(depth int) string {
		return `{"message":"m","attachments":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
	}
	c.Post(messages, nested(64)).Want(202)
	wantCause(t, c.Post(messages, nested(65)).Refused(400, "invalid_request"), "64")

	c.Post("/v1/sessions/s/claim", Obj{"wait_seconds": 60}).Want(200)
	wantCause(t, c.Post("/v1/sessions/s/claim", Obj{"wait_seconds": 61}).Refused(400, "invalid_request"), "0 to 60")

	event := func(n int) Obj { return Obj{"claim_token": "t", "type": "x", "message": strings.Repeat("x", n-1)} }
	c.Post("/v1/runs/r/events", event(64<<10)).Want(201)
	c.Post("/v1/runs/r/events", event(64<<10+1)).Refused(413, "too_large")

	slots := func(n int) string { return fmt.Sprintf(`{"ttl_seconds":60,"scopes":[{"scope":"a","limit":%d}]}`, n) }
	c.Post("/v1/slots/acquire", slots(1000)).Want(201)
	wantCause(t, c.Post("/v1/slots/acquire", slots(1001)).Refused(400, "invalid_request"), "1 to 1000")
}

func TestInputUnknownRoutesAndMethods(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.Config.Sessions = "none"
	env.Config.AllowUnowned = true
	c := env.Start(t).Client
	c.Get("/v2/runs").Refused(404, "not_found")
	for want, reply := range map[string]*Reply{
		"POST":        c.Get("/v1/runs"),
		"GET, DELETE": c.Do("PUT", "/v1/sessions/s", nil),
		"GET":         c.Post("/v1/sessions", nil),
	} {
		reply.Refused(405, "method_not_allowed")
		if got := reply.Header.Get("Allow"); got != want || reply.Header.Get("Content-Type") != "application/problem+json" {
			t.Errorf("got headers %v, want a problem with Allow: %s", reply.Header, want)
		}
	}
}

func TestChatMendsHalfAnEmojiAndExplainsALargeFile(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t)).WithoutContract()
	const messages = `"messages":[{"id":"m","role":"user","parts":[{"type":"text","text":"hi"}]}]`
	// It gets as far as the session.
	c.Post("/v1/chat", `{"id":"unknown","title":"cut \ud83d",`+messages+`}`).Refused(403, "owner_forbidden")
	c.Post("/v1/chat", `{"id":"s\ud83d",`+messages+`}`).Refused(400, "invalid_request")
	photo := `{"id":"s","photo":"` + strings.Repeat("A", 1<<20) + `"}`
	wantCause(t, c.Post("/v1/chat", photo).Refused(413, "too_large"), "send its URL")
}

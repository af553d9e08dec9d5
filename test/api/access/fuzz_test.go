package access_test

import (
	"net/url"
	"strconv"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

// FuzzRequest sends any body or query to each route. The reply must keep to
// openapi.yaml, and nothing that a caller sends may be a fault of ours, or be
// stored in a way that cannot be read back.
func FuzzRequest(f *testing.F) {
	const lease = `"token":"0123456789abcdef"`
	routes := [][3]string{
		{"POST", "/v1/sessions", `{"session_id":7}`},
		{"POST", "/v1/tokens", `session_id=s&ttl_seconds=60`},
		{"POST", "/v1/runs", `{"run_id":"n","session_id":"s","claim_token":"t","metadata":{"a":[1e3,{}]},"on_busy":"enqueue","message":"m"}`},
		{"POST", "/v1/runs/r/heartbeat", `{"claim_token":"t","ttl_seconds":"60","status":"approval_required","if_status":"running"}`},
		{"POST", "/v1/runs/r/events", `{"claim_token":"t","type":"x","message":"\ud83d\ude80","metadata":{"token":{"\u0000":null}}}`},
		{"POST", "/v1/runs/r/finish", `claim_token=t&status=failed&if_drained=1`},
		{"POST", "/v1/sessions/s/messages", "\ufeff" + `{"message":"é","agent":1,"attachments":[{"a":-0.0}],"client_context":[]}`},
		{"POST", "/v1/sessions/s/messages", `message=a+b&client_context=%7B%22a%22%3A1%7D`},
		{"POST", "/v1/sessions/s/claim", `{"limit":2,"ack_seconds":1,"run_id":"r","claim_token":"t"}`},
		{"POST", "/v1/sessions/s/ack", `{"claim_id":"c"}`},
		{"POST", "/v1/leases/l/acquire", `{"ttl_seconds":1,"holder":"h","metadata":{"a":{"0":1.0}},` + lease + `}`},
		{"POST", "/v1/leases/l/refresh", `{"ttl_seconds":1,` + lease + `}`},
		{"POST", "/v1/leases/l/swap", `{"key":"k","expected":null,"value":"",` + lease + `}`},
		{"POST", "/v1/slots/acquire", `{"ttl_seconds":1,"pool":"p","scopes":[{"scope":"a","limit":2}]}`},
		{"GET", "/v1/sessions", `state=paused&cursor=`},
		{"GET", "/v1/sessions/s", `since_run_id=r`},
		{"GET", "/v1/runs/r", `since_status=running`},
		{"GET", "/v1/runs/r/events", `cursor=1&limit=2`},
		{"GET", "/v1/leases", `cursor=datamachine_worker_runtime_lock`},
	}
	var clients []*Client
	for _, layout := range []string{"rows", "agents-api"} {
		env := SQLite(f)
		env.Config.Layout = layout
		clients = append(clients, env.Start(f).As("user:2"))
	}
	for i, route := range routes {
		f.Add(uint8(i), route[2], false)
		f.Add(uint8(i), route[2], true)
	}

	var sessions int
	f.Fuzz(func(t *testing.T, pick uint8, input string, shared bool) {
		if plain, _ := url.QueryUnescape(input); strings.Contains(input+plain, "wait_") {
			t.Skip("it might wait")
		}
		c, route := clients[0].For(t), routes[int(pick)%len(routes)]
		if shared {
			c = clients[1].For(t)
		}
		// Each input has a workspace of its own, so that it fails alone or not at all.
		sessions++
		c = c.With("Runctl-Workspace", "fuzz:"+strconv.Itoa(sessions))
		id := "s" + strconv.Itoa(sessions)
		c.Post("/v1/sessions", Obj{"session_id": id}).Want(201)
		c.Post("/v1/runs", Obj{"session_id": id, "run_id": "r", "claim_token": "t"}).Want(201)
		path := strings.Replace(route[1], "/sessions/s", "/sessions/"+id, 1)
		input = strings.NewReplacer(`"session_id":"s"`, `"session_id":"`+id+`"`, "session_id=s&", "session_id="+id+"&").Replace(input)

		var reply *Reply
		if route[0] == "POST" {
			reply = c.With("Idempotency-Key", "k").Post(path, input)
		} else {
			reply = c.Get(path + "?" + strings.NewReplacer("%3D", "=", "%26", "&", "%25", "%").Replace(url.QueryEscape(input)))
		}
		if reply.Status >= 500 || reply.Text("code") == "state_corrupt" {
			t.Errorf("%s: %s", route[1], reply.Body)
		}
		if reply.Status < 300 {
			for _, stored := range []string{"/v1/runs/r/events", "/v1/sessions/" + id + "/messages", "/v1/leases/l"} {
				c.Get(stored).Want(200)
			}
		}
	})
}

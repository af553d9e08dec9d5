package server_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

func TestRequestIDs(t *testing.T) {
	t.Parallel()
	r := SQLite(t).Start(t)
	r.With("X-Request-Id", "edge-7").Get("/v1/runs/r").Refused(403, "owner_required").Has("request_id", "edge-7")
	made := r.With("X-Request-Id", `not "usable"`).Get("/nowhere").Want(404)
	id := made.Header.Get("X-Request-Id")
	made.Has("request_id", id)
	if len(id) != 32 || id == r.Get("/healthz").Header.Get("X-Request-Id") {
		t.Errorf("%q is not a fresh id", id)
	}

	r.Stop() // a request is logged after its reply
	type entry struct {
		RequestID           string `json:"request_id"`
		Method, Route, Code string
		Status              int
	}
	logged := map[entry]bool{}
	for line := range strings.Lines(r.Log()) {
		var e entry
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		logged[e] = true
	}
	if !logged[entry{"edge-7", "GET", "/v1/runs/{run_id}", "owner_required", 403}] || !logged[entry{id, "other", "unmatched", "not_found", 404}] {
		t.Errorf("the log lacks a request:\n%s", r.Log())
	}
}

func TestLogsAndMetricsHoldNothingOfCallers(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		r := env.Start(t)
		c := r.As("user:PRIVATE").With("Runctl-Workspace", "team:PRIVATE")
		const session, run = "/v1/sessions/PRIVATE", "/v1/runs/PRIVATE"
		c.Post("/v1/sessions", Obj{"session_id": "PRIVATE"}).Want(201)
		c.Post("/v1/runs", Obj{"session_id": "PRIVATE", "run_id": "PRIVATE", "claim_token": "PRIVATE"}).Want(201)
		c.With("Idempotency-Key", "PRIVATE").Post(session+"/messages", Obj{"message": "PRIVATE"}).Want(202)
		c.Post(run+"/finish", Obj{"claim_token": "PRIVATE"}).Want(200)
		c.Post("/v1/leases/PRIVATE/acquire", Obj{"ttl_seconds": 60, "holder": "PRIVATE", "token": "PRIVATE-PRIVATE-PRIVATE"}).Want(201)
		token := c.Post("/v1/tokens", Obj{"session_id": "PRIVATE"}).Want(201).Text("token")
		r.With("Authorization", "").With("Accept", "text/event-stream").Get(run + "/events?access_token=" + token).Want(200)

		c.Post(session+"/messages", `{"PRIVATE":1}`).Want(400)
		c.With("Authorization", "Bearer PRIVATE").Get(run).Want(401)
		c.Get("/PRIVATE").Want(404)
		c.Do("PRIVATE", run, nil).Want(405)
		env.DB.MustExec("UPDATE wp_options SET option_value='PRIVATE' WHERE option_value LIKE '%PRIVATE%'")
		c.Post(session+"/claim", nil).Refused(409, "state_corrupt")
		env.DB.MustExec("DROP TABLE wp_options")
		c.Post(session+"/messages", Obj{"message": "PRIVATE"}).Want(503)

		metrics := string(r.Get("/metrics").Want(200).Body)
		r.Stop()
		logs(t, r, `"level":"error"`)
		for line := range strings.Lines(r.Log() + metrics) {
			if strings.Contains(line, "PRIVATE") || strings.Contains(line, Key) || strings.Contains(line, token) {
				t.Errorf("a caller's text is in: %s", line)
			}
		}
	})
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.Config.Layout = "agents-api"
	c := env.Start(t).As("user:2")
	// One connection serves these in turn, so each is counted before the next.
	c.Post("/v1/runs", Obj{"run_id": "r"}).Want(201)
	c.Post("/v1/runs", Obj{"run_id": "r"}).Want(409)
	metrics := c.Get("/metrics").Body
	for _, line := range []string{
		`runctl_http_requests_total{method="POST",route="/v1/runs",status="201"} 1`,
		`runctl_http_request_duration_seconds_count{method="POST",route="/v1/runs"} 2`,
		`runctl_refusals_total{code="already_started"} 1`,
		`runctl_refusals_total{code="internal_error"} 0`,
		`runctl_requests_in_flight 0`,
		`runctl_mutex_wait_seconds_count [1-9]\d*`,
		`runctl_mutex_takeovers_total 0`,
		`runctl_batch_size_count [1-9]\d*`,
		`runctl_db_connections_open{pool="write"} 1`,
		`runctl_agents_api_row_bytes\S* \d+`,
		`runctl_build_info{version="test"} 1`,
	} {
		if !regexp.MustCompile("(?m)^" + line + "$").Match(metrics) {
			t.Errorf("/metrics lacks %s", line)
		}
	}
}

func TestMetricsOnAPrivateAddress(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.Config.MetricsListen = "127.0.0.1:0"
	r := env.Start(t)
	r.Get("/metrics").Refused(404, "not_found")

	private := NewClient(t, regexp.MustCompile(`"metrics_url":"(.*?)/metrics"`).FindStringSubmatch(r.Log())[1], Key)
	if body := string(private.Get("/metrics").Want(200).Body); !strings.Contains(body, `runctl_refusals_total{code="not_found"}`) {
		t.Errorf("got %.300s", body)
	}
	private.Get("/v1/nothing-else").Want(404)
}

func TestReadinessFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	c := env.Start(t).With("Authorization", "")
	c.Get("/readyz").Want(200)
	c.Do("HEAD", "/readyz", nil).Want(200)

	env.DB.MustExec("RENAME TABLE wp_options TO away")
	c.Get("/healthz").Want(200)
	if reply := c.Get("/readyz").Refused(503, "storage_unavailable"); strings.Contains(string(reply.Body), "wp_options") {
		t.Errorf("anyone can read a table's name: %s", reply.Body)
	}
	env.DB.MustExec("RENAME TABLE away TO wp_options")
	c.Get("/readyz").Want(200)
}

func TestReadyzSaysThatTheDatabaseIsReadOnly(t *testing.T) {
	t.Parallel()
	db := testdb.NewOn(t, testdb.Private(t).DSN(""))
	env := On(t, db)
	env.Config.CreateTable = true
	c := env.Start(t)
	db.MustExec("SET GLOBAL read_only=1")
	c.Get("/readyz").Refused(503, "storage_unavailable").Has("detail", "the database is unavailable: it is read-only")
	db.MustExec("SET GLOBAL read_only=0")
	c.Get("/readyz").Want(200)
}

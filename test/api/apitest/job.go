package apitest

import (
	"maps"
	"net/http"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
)

// EachRows runs test in parallel with others, on SQLite and on the test server, with
// the layout that has jobs.
func EachRows(t *testing.T, test func(*testing.T, *servertest.Env)) {
	t.Helper()
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *servertest.Env{"sqlite": servertest.SQLite, "mysql": servertest.MySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

// EachJobChat is [EachRows] with a [NewChat].
func EachJobChat(t *testing.T, test func(*testing.T, *Chat)) {
	t.Helper()
	EachRows(t, func(t *testing.T, env *servertest.Env) { test(t, NewChat(t, env)) })
}

// Submit sends a message with no run, and returns its id.
func Submit(c *servertest.Client, session, message string) string {
	return c.Post("/v1/sessions/"+session+"/messages", servertest.Obj{"message": message, "without_run": true}).Want(202).Text("queued_message_id")
}

// A Job is the reply to a take, and the calls of its worker.
type Job struct {
	*servertest.Reply
	// Path is that of the job's run.
	Path   string
	worker *servertest.Client
}

// Take asks for a job, with a client that names no owner. The caller checks the status.
func Take(c *servertest.Client, body servertest.Obj) Job {
	reply := c.Post("/v1/jobs/take", body)
	worker := c.As(reply.Text("owner")).With("Runctl-Workspace", reply.Text("workspace")).With("Idempotency-Key", "")
	return Job{Reply: reply, Path: "/v1/runs/" + reply.Text("run_id"), worker: worker}
}

// Take gets a job from replica B, which must be for that message and attempt.
func (c *Chat) Take(message string, attempt int) Job {
	job := Take(c.ReplicaB.Client, servertest.Obj{})
	job.Want(201).Has("message.message", message).Has("message.attempt", attempt)
	return job
}

// NoJob fails the test if a take gets a job.
func (c *Chat) NoJob() { c.ReplicaB.Post("/v1/jobs/take", nil).Want(204) }

// Call posts to one of the run's routes, with the claim token.
func (j Job) Call(route string, fields servertest.Obj) *servertest.Reply {
	body := servertest.Obj{"claim_token": j.Text("claim_token")}
	maps.Copy(body, fields)
	return j.worker.Post(j.Path+"/"+route, body)
}

// Say appends an event that has a type and a message.
func (j Job) Say(eventType, message string) {
	j.Call("events", servertest.Obj{"type": eventType, "message": message}).Want(201)
}

// End finishes the job.
func (j Job) End(status string) { j.Call("finish", servertest.Obj{"status": status}).Want(200) }

// Pause pauses the job, and returns the pause's id.
func (j Job) Pause(request, state servertest.Obj) string {
	return j.Call("pause", servertest.Obj{"request": request, "state": state}).Want(200).Text("pause.id")
}

// Step records a step with that status, and with the further fields, if any.
func (j Job) Step(name, status string, fields ...servertest.Obj) *servertest.Reply {
	body := servertest.Obj{"name": name, "status": status}
	for _, more := range fields {
		maps.Copy(body, more)
	}
	return j.Call("steps", body)
}

// Fail ends the job as failed, so that it is tried again at once.
func (j Job) Fail() {
	j.Call("finish", servertest.Obj{"status": "failed", "retry_after_seconds": 0}).Want(200)
}

// GiveUp ends the job, and fails its message.
func (j Job) GiveUp() { j.Call("finish", servertest.Obj{"status": "failed", "retry": false}).Want(200) }

// RowNames returns the names of the main site's rows of one kind, such as "due".
func RowNames(t *testing.T, env *servertest.Env, kind string) (names []string) {
	t.Helper()
	if err := env.DB.Select(&names, "SELECT option_name FROM wp_options WHERE option_name LIKE ? ORDER BY option_name", "runctl_"+kind+"_%"); err != nil {
		t.Fatal(err)
	}
	return names
}

// WantNoRows fails the test if there are rows of those kinds.
func WantNoRows(t *testing.T, env *servertest.Env, kinds ...string) {
	t.Helper()
	for _, kind := range kinds {
		if names := RowNames(t, env, kind); len(names) > 0 {
			t.Errorf("these rows are left: %v", names)
		}
	}
}

// Attach opens the worker's idle connection to a replica. Closing its Body is the worker's death.
func (j Job) Attach(t *testing.T, replica *servertest.Replica) *Stream {
	t.Helper()
	worker := replica.As(j.Text("owner")).With("Runctl-Workspace", j.Text("workspace"))
	attached := PostStream(t, worker, j.Path+"/attach", servertest.Obj{"claim_token": j.Text("claim_token")})
	if attached.StatusCode != http.StatusOK {
		t.Fatalf("an attach got %s", attached.Status)
	}
	return attached
}

package access_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/api/apitest"
)

// A visitor has a session, a run of the same name, and a page with a token.
type visitor struct {
	worker, page           *servertest.Client
	token, session, events string
}

func newVisitor(r *servertest.Replica, owner, id string) visitor {
	worker := r.As(owner)
	worker.Post("/v1/sessions", servertest.Obj{"session_id": id}).Want(201)
	apitest.StartRun(worker, id, id, "t").Want(201)
	token := worker.Post("/v1/tokens", servertest.Obj{"session_id": id}).Want(201).Text("token")
	return visitor{worker, r.With("Authorization", "Bearer "+token), token, "/v1/sessions/" + id, "/v1/runs/" + id + "/events"}
}

func (v visitor) openStreams(t *testing.T, n int) {
	t.Helper()
	for range n {
		if status := apitest.OpenStream(t, v.page, v.events, "").StatusCode; status != 200 {
			t.Fatalf("a stream got %d", status)
		}
	}
}

func (v visitor) poll() *servertest.Reply { return v.page.Get(v.events + "?wait_seconds=0.01") }

func (v visitor) send(text string) *servertest.Reply {
	return v.page.Post(v.session+"/messages", servertest.Obj{"message": text})
}

// stall sends so many bytes of a longer body.
func (v visitor) stall(t *testing.T, bytes int) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(v.page.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "POST %s/messages HTTP/1.1\r\nHost: runctl\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		v.session, v.token, bytes+1, strings.Repeat(" ", bytes))
	return conn
}

func wantPastShare(t *testing.T, r *servertest.Replica, reply *servertest.Reply, share, named string) {
	t.Helper()
	if detail := reply.Refused(429, "overloaded").Text("detail"); !strings.Contains(detail, named) {
		t.Errorf("%q does not name %q", detail, named)
	}
	if r.Metric(`runctl_share_refusals_total{share="`+share+`"}`) == 0 {
		t.Errorf("no refusal was counted for %s", share)
	}
}

func TestOwnerPastItsShareOfWaitersIsRefusedAlone(t *testing.T) {
	t.Parallel()
	env := servertest.SQLite(t)
	env.Config.MaxWaiters = 8 * 66
	r := env.Start(t)
	first, second := newVisitor(r, apitest.Alice, "a"), newVisitor(r, apitest.Alice, "b")
	first.openStreams(t, 64)
	wantPastShare(t, r, first.poll(), "session_waiters", "a session's share is 64")
	second.openStreams(t, 2)
	wantPastShare(t, r, second.poll(), "owner_waiters", "an eighth of 528 long polls and streams (--max-waiters)")
	first.send("streams hold no turn").Want(202)
	first.worker.Get(first.events + "?wait_seconds=0.01").Want(200)
	newVisitor(r, apitest.Bob, "c").poll().Want(200)
}

func TestBrowsersLeaveRoomForWorkers(t *testing.T) {
	t.Parallel()
	env := servertest.SQLite(t)
	env.Config.MaxWaiters = 16
	r := env.Start(t)
	visit := func(i int) visitor { return newVisitor(r, fmt.Sprint("user:", i), fmt.Sprint("s", i)) }
	for i := range 6 {
		visit(i).openStreams(t, 2)
	}
	newcomer := visit(6)
	newcomer.openStreams(t, 1)
	wantPastShare(t, r, newcomer.poll(), "browsers_waiters", "three quarters")
	visit(7).openStreams(t, 1)
	wantPastShare(t, r, visit(8).poll(), "browsers_waiters", "three quarters")
	newcomer.worker.Post(newcomer.session+"/claim", servertest.Obj{"wait_seconds": 0.01}).Want(200)
}

func TestStalledBodiesUseTheirOwnersShare(t *testing.T) {
	t.Parallel()
	env := servertest.SQLite(t)
	env.Config.MaxInFlight = 8 * 5
	r := env.Start(t)
	alice, bob := newVisitor(r, apitest.Alice, "a"), newVisitor(r, apitest.Bob, "b")
	large := strings.Repeat("m", 200<<10)
	for range 4 {
		alice.stall(t, 1020<<10)
	}
	r.AwaitMetric("runctl_held_bytes", 4*(1020-16)<<10)
	wantPastShare(t, r, alice.send(large), "owner_bytes", "an eighth of 32 MiB")
	alice.send("small").Want(202)
	r.AwaitMetric("runctl_requests_in_flight", 4)

	last := alice.stall(t, 1)
	r.AwaitMetric("runctl_requests_in_flight", 5)
	wantPastShare(t, r, alice.page.Get(alice.session), "owner_calls", "an eighth of 40 calls at work (--max-in-flight)")
	bob.send(large).Want(202)
	alice.worker.Post(alice.session+"/claim", nil).Want(200)

	_ = last.Close()
	testwait.Until(t, "the share to come back", func() bool { return alice.page.Get(alice.session).Status == 200 })
}

func TestBrowserSendsAreLimitedForEachOwner(t *testing.T) {
	t.Parallel()
	env := servertest.SQLite(t)
	env.Config.BrowserSends = new(1)
	r := env.Start(t)
	alice := newVisitor(r, apitest.Alice, "a")
	alice.send("one").Want(202)
	wantPastShare(t, r, newVisitor(r, apitest.Alice, "b").send("two"), "owner_sends", "--browser-sends")
	alice.page.Get(alice.session).Want(200)
	alice.worker.Post(alice.session+"/messages", servertest.Obj{"message": "from the backend"}).Want(202)
	newVisitor(r, apitest.Bob, "c").send("one").Want(202)
}

package apitest

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
)

// CreateSessions gives user:2 the sessions a and b, and user:3 the session c.
func CreateSessions(r *servertest.Replica) (alice, bob *servertest.Client) {
	alice, bob = r.As("user:2"), r.As("user:3")
	alice.Post("/v1/sessions", servertest.Obj{"session_id": "a"}).Want(201)
	alice.Post("/v1/sessions", servertest.Obj{"session_id": "b"}).Want(201)
	bob.Post("/v1/sessions", servertest.Obj{"session_id": "c"}).Want(201)
	return alice, bob
}

// StartRun asks to start a run, and leaves out an empty session or token.
func StartRun(c *servertest.Client, id, session, token string) *servertest.Reply {
	body := servertest.Obj{"run_id": id, "session_id": session, "claim_token": token}
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == "" })
	return c.Post("/v1/runs", body)
}

// OwnerCheckedCalls makes the three calls that must ask the source, in an order in
// which they can all succeed.
func OwnerCheckedCalls(c *servertest.Client, session string) []*servertest.Reply {
	path := "/v1/sessions/" + url.PathEscape(session)
	return []*servertest.Reply{
		c.Post("/v1/runs", servertest.Obj{"session_id": session}),
		c.Post(path+"/messages", servertest.Obj{"message": "probe"}),
		c.Post(path+"/claim", nil),
	}
}

// WantAdmitted fails the test unless all of [OwnerCheckedCalls] succeed.
func WantAdmitted(c *servertest.Client, session string) {
	for i, reply := range OwnerCheckedCalls(c, session) {
		reply.Want([]int{201, 202, 200}[i])
	}
}

// WantRefused fails the test unless all of [OwnerCheckedCalls] get that refusal.
func WantRefused(c *servertest.Client, session string, status int, code string) {
	for _, reply := range OwnerCheckedCalls(c, session) {
		reply.Refused(status, code)
	}
}

// SendWhileClaiming has each client send messages while each also claims. It checks
// that every message is claimed once, and that no claimer sees a sender's out
// of order.
func SendWhileClaiming(t *testing.T, session string, clients ...*servertest.Client) {
	t.Helper()
	const each = 20
	path := "/v1/sessions/" + session
	sent, claimed := make([][]string, len(clients)), make([][]string, len(clients))
	var senders, claimers sync.WaitGroup
	var allSent atomic.Bool
	for i, c := range clients {
		senders.Go(func() {
			for n := range each {
				sent[i] = append(sent[i], fmt.Sprintf("%d:%02d", i, n))
				c.Post(path+"/messages", servertest.Obj{"message": sent[i][n]}).Want(202)
			}
		})
		claimers.Go(func() {
			for {
				last := allSent.Load()
				got := c.Post(path+"/claim", servertest.Obj{"limit": 3}).Want(200).Texts("messages.*.message")
				claimed[i] = append(claimed[i], got...)
				if (last && len(got) == 0) || len(claimed[i]) > each*len(clients) {
					return
				}
			}
		})
	}
	senders.Wait()
	allSent.Store(true)
	claimers.Wait()

	for _, got := range claimed {
		latest := map[string]string{}
		for _, message := range got {
			sender, _, _ := strings.Cut(message, ":")
			if message < latest[sender] {
				t.Errorf("%s was claimed after %s", message, latest[sender])
			}
			latest[sender] = message
		}
	}
	if all := slices.Sorted(slices.Values(slices.Concat(claimed...))); !slices.Equal(all, slices.Concat(sent...)) {
		t.Errorf("sent %v, and claimed %v", sent, all)
	}
}

package apitest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
)

// CallbackChat is a chat whose sessions come from a callback. They are Alice's
// until giveTo names another owner, or "" for a source that has forgotten them.
func CallbackChat(t *testing.T, env *servertest.Env) (_ *Chat, giveTo func(owner string)) {
	t.Helper()
	var owner atomic.Value
	owner.Store(Alice)
	UseCallback(t, env, func(w http.ResponseWriter, r *http.Request) {
		if name := owner.Load(); name == "" {
			http.NotFound(w, r)
		} else {
			fmt.Fprintf(w, `{"owner":%q}`, name)
		}
	})
	return StartChat(t, env), func(name string) { owner.Store(name) }
}

// UseCallback makes answer the session source of the replicas that start later.
func UseCallback(t *testing.T, env *servertest.Env, answer http.HandlerFunc) {
	source := httptest.NewServer(answer)
	t.Cleanup(source.Close)
	env.Config.Sessions, env.Config.CallbackSecret = source.URL, "a-secret-of-some-length"
}

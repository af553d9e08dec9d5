package php_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

func TestClient(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"curl", "WordPress"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			needPHP(t, "curl", "pcntl", "posix")
			var env []string
			exclude := "jobs"
			if transport == "WordPress" {
				env, _ = installSite(t, false)
				exclude += ",curl-only" // what never reaches the transport, or spends seconds on what does not depend on it
			}
			server := proc.Start(t)
			env = append(env, "TEST_NGINX_URL="+startRewritingProxy(t, server.URL))
			t.Run("jobs", func(t *testing.T) {
				model := startNamedModels(t)
				alone := serverEnv(t, proc.Start(t, "--model-origin", model.Origin))
				phpunit(t, "client", slices.Concat(env, alone, []string{"TEST_MODEL_URL=" + model.ChatURL()}), "--group", "jobs")
			})
			t.Run("others", func(t *testing.T) {
				phpunit(t, "client", slices.Concat(env, serverEnv(t, server)), "--exclude-group", exclude)
			})
		})
	}
}

// startNamedModels starts a provider whose reply depends on the request's model.
func startNamedModels(t *testing.T) *modeltest.Provider {
	t.Helper()
	provider := modeltest.New(t)
	provider.Answer(func(r modeltest.Request) modeltest.Reply {
		var body struct{ Model string }
		_ = json.Unmarshal([]byte(r.Body), &body) // else the reply is the usual one
		reply := modeltest.Say("Hello there")
		switch body.Model {
		case "thinker":
			reply.Reasoning = []string{"Hmm"}
		case "cut":
			reply.Cut = true
		case "refuser":
			reply = modeltest.Refuse(http.StatusUnauthorized, "bad key")
		case "busy":
			reply = modeltest.Reply{Status: http.StatusTooManyRequests, Error: "come back tomorrow", Header: http.Header{"Retry-After": {"86400"}}}
		case "mirror":
			reply.Handler = func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"choices":[{"message":{"content":%q},"finish_reason":"stop"}],"request":%s}`, r.Header.Get("X-Key"), r.Body)
			}
		}
		return reply
	})
	return provider
}

// serverEnv tells PHP how to reach the server: directly, through faults, and not at all.
func serverEnv(t *testing.T, server *proc.Server) []string {
	t.Helper()
	return []string{
		"TEST_URL=" + server.URL,
		"TEST_KEY=" + server.Key,
		"TEST_FAULTS_URL=" + startFaults(t, server.URL),
		"TEST_CLOSED_URL=" + closedURL(t),
	}
}

// closedURL returns an address that refuses connections. It is the near end of
// an open connection, so no other test can be given its port.
func closedURL(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

func needPHP(t *testing.T, extensions ...string) {
	t.Helper()
	for _, extension := range extensions {
		if exec.Command(testdb.Tool(t, "php"), "--ri", extension).Run() != nil {
			testdb.Missing(t, "PHP's "+extension+" extension")
		}
	}
}

func phpunit(t *testing.T, suite string, env []string, args ...string) {
	t.Helper()
	args = append(args, "--do-not-cache-result", "--fail-on-empty-test-suite", "--fail-on-risky",
		"--fail-on-warning", "--fail-on-skipped", "--bootstrap", filepath.Join(suite, "bootstrap.php"), suite)
	t.Log(run(t, env, "phpunit", args...))
}

// run returns a tool's output, and fails the test if the tool does.
func run(t *testing.T, env []string, tool string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testdb.Tool(t, tool), args...)
	cmd.Env = slices.Concat(os.Environ(), []string{phpCacheEnv}, env)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", tool, strings.Join(args, " "), err, out)
	}
	return string(out)
}

// startRewritingProxy returns the URL of a server behind a proxy that decodes
// and resolves paths, and loses the header that would make up for it.
func startRewritingProxy(t *testing.T, serverURL string) string {
	t.Helper()
	return proc.Nginx(t, proc.FreeAddr(t), fmt.Sprintf(`location /runctl/ { proxy_pass %s/; proxy_set_header Runctl-Path ""; }`, serverURL)) + "/runctl"
}

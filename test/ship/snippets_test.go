package ship

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/api/apitest"
)

// firstScript returns the first sh block of a page, with pairs of strings replaced.
func firstScript(t *testing.T, page string, pairs ...string) string {
	t.Helper()
	return captures("(?s)```sh\n(.*?)```", adapt(t, page, pairs...))[0]
}

// TestCurlLinesOfTheGuides runs each twice, as a reader does who lost its reply.
func TestCurlLinesOfTheGuides(t *testing.T) {
	t.Parallel()
	testdb.Tool(t, "curl")
	provider, server, dir := modeltest.New(t, modeltest.Say("Hi")), servertest.SQLite(t), t.TempDir()
	server.Config.ModelOrigins = []string{provider.Origin}
	replica := server.Start(t)
	write(t, filepath.Join(dir, "runctl.key"), servertest.Key)
	env := []string{"RUNCTL_URL=" + replica.URL, "RUNCTL_API_KEY=" + servertest.Key, "OWNER=user:7"}
	twice := func(script, want string) {
		t.Helper()
		if got := output(t, command(dir, env, "sh", "-ec", script+script)); strings.Count(got, want) != 2 {
			t.Fatalf("%sprinted %s, want %s twice", script, got, want)
		}
	}

	twice(firstScript(t, "docs/api.md", "http://127.0.0.1:8420", replica.URL), `{"session_id":"chat-1"}`)
	twice(firstScript(t, "docs/browsers.md"), `{"token":`)

	apitest.Submit(replica.As("user:7"), "chat-1", "Hello")
	job := apitest.Take(replica.Client, servertest.Obj{}).Want(201)
	env = append(env, "RUN_ID="+job.Text("run_id"), "CLAIM_TOKEN="+job.Text("claim_token"))
	twice(firstScript(t, "docs/models.md", "http://127.0.0.1:11434", provider.Origin), `"step":"answer"}`)
	apitest.Take(replica.Client, servertest.Obj{"wait_seconds": 60}).Want(201).Has("continues", "answer")
	if calls := len(provider.Requests()); calls != 1 {
		t.Errorf("the model got %d calls", calls)
	}
}

// A new key would lock the site out of its server.
func TestRepeatingASetUpKeepsItsKey(t *testing.T) {
	t.Parallel()
	testdb.Tool(t, "openssl")
	dir := t.TempDir()
	for _, file := range []string{"runctl-server", "runctl", "deploy/systemd/runctl.service", "usr/local/bin/other", "etc/systemd/system/other"} {
		write(t, filepath.Join(dir, file), "")
	}
	for key, script := range map[string]string{
		"site.key":        firstScript(t, "docs/wordpress.md"),
		"etc/runctl/keys": firstScript(t, "docs/operations.md", " /etc/", " etc/", " /usr/", " usr/"),
	} {
		output(t, command(dir, nil, "sh", "-ec", script))
		first := read(t, filepath.Join(dir, key))
		output(t, command(dir, nil, "sh", "-ec", script))
		if second := read(t, filepath.Join(dir, key)); first == "" || second != first {
			t.Errorf("%s was %q, and then %q", key, first, second)
		}
	}
}

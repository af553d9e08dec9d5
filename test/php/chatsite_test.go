package php_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

// patience bounds every wait, on a machine that other suites share.
const patience = 2 * time.Minute

// A chatSite is a webSite with the plugin, the handler in live/chat.php, and a server.
type chatSite struct {
	*webSite
	server     *proc.Server
	serverAddr string
	// id and home are those of the site under test, which on a network is the second.
	id   int
	home string
}

func newChatSite(t *testing.T, network bool) *chatSite {
	t.Helper()
	return newChatSiteWith(t, network, "live/chat.php")
}

// newChatSiteWith has another must-use plugin than live/chat.php.
func newChatSiteWith(t *testing.T, network bool, plugin string) *chatSite {
	t.Helper()
	s := &chatSite{webSite: startWebSite(t, network), serverAddr: proc.FreeAddr(t), id: 1}
	if s.home = s.url; network {
		s.id, s.home = 2, s.url+"/second"
	}
	unpack(t, "plugin", "runctl-plugin.zip", s.path("wp-content/plugins"))
	s.install(t, "activate")
	run(t, nil, "install", "-D", plugin, s.path("wp-content/mu-plugins/chat.php"))
	s.configure(t, fmt.Sprintf(`define('RUNCTL_URL', 'http://%s'); define('RUNCTL_API_KEY', '%s');`, s.serverAddr, proc.Key))
	return s
}

// serve starts the site's server, in place of any other, until the test ends.
func (s *chatSite) serve(t *testing.T, args ...string) {
	t.Helper()
	if s.server != nil {
		s.server.Stop()
	}
	s.server = proc.Start(t, append([]string{"--listen", s.serverAddr, "--wp-config", s.path("wp-config.php"), "--sessions", "builtin"}, args...)...)
}

// php runs code in the site under test, as `wp eval` does.
func (s *chatSite) php(t *testing.T, code string) string {
	t.Helper()
	env := append(s.env(), "TEST_WP_PATH="+strings.TrimPrefix(s.home, s.url)+"/")
	return run(t, env, "php", "-r", `require 'wordpress/site/load.php'; `+code)
}

func (s *chatSite) optionsTable() string {
	return map[int]string{1: "wp_options", 2: "wp_2_options"}[s.id]
}

// A chat is one session, as its owner reaches it with the API key.
type chat struct {
	site      *chatSite
	owner, id string
}

// submit sends the first message of a new session, through the site's PHP.
func (s *chatSite) submit(t *testing.T, owner, message string) chat {
	t.Helper()
	id := s.trySubmit(t, owner, message)
	if !strings.HasPrefix(id, "session_") {
		t.Fatalf("the site answered a message with: %s", id)
	}
	return chat{s, owner, id}
}

func (s *chatSite) trySubmit(t *testing.T, owner, message string) string {
	t.Helper()
	_, body := anonymous.get(t, s.home+"/?"+url.Values{"owner": {owner}, "submit": {message}}.Encode())
	return body
}

// call makes a call that must succeed, and decodes its reply.
func call[T any](t *testing.T, c chat, method, path, body string) (reply T) {
	t.Helper()
	status, text := anonymous.do(t, method, c.site.server.URL+path, body,
		"Authorization", "Bearer "+proc.Key, "Runctl-Owner", c.owner, "Runctl-Site", strconv.Itoa(c.site.id))
	if err := json.Unmarshal([]byte(text), &reply); status >= 300 || err != nil {
		t.Fatalf("%s %s gave %d %s", method, path, status, text)
	}
	return reply
}

type runView struct {
	ID            string `json:"run_id"`
	Status, Error string
	Attempt       int
	Pause         struct{ ID string }
}

// latestRun is zero if the session has had none.
func (c chat) latestRun(t *testing.T) runView {
	t.Helper()
	id, ok := call[map[string]any](t, c, http.MethodGet, "/v1/sessions/"+c.id, "")["latest_run_id"].(string)
	if !ok {
		return runView{}
	}
	return call[runView](t, c, http.MethodGet, "/v1/runs/"+id, "")
}

// await waits until the session's latest run has one of the statuses.
func (c chat) await(t *testing.T, statuses ...string) (r runView) {
	t.Helper()
	if !testwait.Poll(patience, func() bool { r = c.latestRun(t); return slices.Contains(statuses, r.Status) }) {
		t.Fatalf("the run is %+v, and never became %s; the server logged:\n%s", r, statuses, c.site.server.Log())
	}
	return r
}

func (c chat) written(t *testing.T, r runView) (text string) {
	t.Helper()
	type page struct {
		Events []struct{ Type, Message string }
	}
	for _, event := range call[page](t, c, http.MethodGet, "/v1/runs/"+r.ID+"/events", "").Events {
		if event.Type == "delta" {
			text += event.Message
		}
	}
	return text
}

func (c chat) resume(t *testing.T, paused runView, approved bool) {
	t.Helper()
	body := fmt.Sprintf(`{"pause_id":%q,"answer":{"approved":%t}}`, paused.Pause.ID, approved)
	call[any](t, c, http.MethodPost, "/v1/runs/"+paused.ID+"/resume", body)
}

// answer waits for the reply, and returns it.
func (c chat) answer(t *testing.T) string {
	t.Helper()
	return c.written(t, c.await(t, "completed"))
}

// held waits until the handler has begun a "hold" message, and returns its run and its process.
func (c chat) held(t *testing.T) (r runView, pid int) {
	t.Helper()
	r = c.await(t, "running")
	testwait.UntilWithin(t, patience, "the handler to write", func() bool {
		_, err := fmt.Sscan(c.written(t, r), &pid)
		return err == nil
	})
	return r, pid
}

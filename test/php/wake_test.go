package php_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

var wakingServer = []string{"--layout", "rows", "--wake-url", "wordpress"}

// TestLiveSite runs its steps in turn, since they share a site and its pool of five.
func TestLiveSite(t *testing.T) {
	t.Parallel()
	for name, network := range map[string]bool{"single site": false, "network": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newChatSite(t, network)
			step := func(name string, test func(*testing.T, *chatSite)) {
				t.Run(name, func(t *testing.T) { test(t, s) })
			}
			s.serve(t, wakingServer...)
			step("the handler runs as the job's user on its site", testHandlerIdentity)
			step("twenty chats are answered while the home page loads", testTwentyChats)
			step("an approval outlasts a restart and counts once", testApproval)
			step("a cancel stops the handler", testCancel)
			step("a fatal error fails the job at once", testFatalError)
			step("only a fresh and signed wake counts", testWakeSignature)
			step("Site Health names what stops a wake", testWakeCheck)
			step("a job outlives its connection", testClosedConnection)
			step("a copy cannot drive the original", testCopy)
			step("one address behind basic auth can take every site's wakes", testFixedWakeURL)
			step("a worker of its own needs no wakes", testServe)
			step("the admin page names each cause, and its advice works", testAdminPage)
			step("the admin page keeps to what its user may manage", testAdminAccess)
			step("the admin page ends a run that PHP started", testAdminEndsRunOfPHP)
			s.fpm.wantNoWarnings(t)
		})
	}
}

func testHandlerIdentity(t *testing.T, s *chatSite) {
	for owner, user := range map[string]int{"user:1": 1, "visitor:1": 0, "user:1x": 0} {
		if got, want := s.submit(t, owner, "whoami").answer(t), fmt.Sprintf("user %d on site %d", user, s.id); got != want {
			t.Errorf("%s was answered by %s, want %s", owner, got, want)
		}
	}
}

func testTwentyChats(t *testing.T, s *chatSite) {
	var chats []chat
	for i := range 20 {
		chats = append(chats, s.submit(t, fmt.Sprint("visitor:", i), "hold twenty"))
	}
	type status struct{ Jobs struct{ Ready, Running int } }
	testwait.UntilWithin(t, patience, "two jobs to run and the rest to wait", func() bool {
		jobs := call[status](t, chats[0], http.MethodGet, "/v1/status", "").Jobs
		return jobs.Ready == 18 && jobs.Running == 2
	})
	loadHome := func() {
		_, page := anonymous.get(t, s.home+"/")
		wantText(t, page, "The home page")
	}
	loadHome()
	s.setFlag(t, "twenty")
	for _, c := range chats {
		loadHome()
		wantText(t, c.answer(t), "attempt 1")
	}
}

func testApproval(t *testing.T, s *chatSite) {
	c := s.submit(t, "visitor:a", "approve")
	paused := c.await(t, "approval_required")
	s.fpm.restart(t, "")

	_, reply := anonymous.post(t, s.home+"/?rest_route=/runctl/v1/token&owner=visitor:a", url.Values{"session_id": {c.id}})
	token := find(t, reply, `"token":"([^"]+)"`)
	for _, want := range []int{http.StatusOK, http.StatusConflict} {
		body := fmt.Sprintf(`{"pause_id":%q,"answer":{"approved":true}}`, paused.Pause.ID)
		if got, reply := anonymous.do(t, http.MethodPost, s.server.URL+"/v1/runs/"+paused.ID+"/resume", body, "Authorization", "Bearer "+token); got != want {
			t.Errorf("an approval got %d %s, want %d", got, reply, want)
		}
	}
	if got, want := c.answer(t), `[{"title":"Draft"},{"approved":true}]`; got != want {
		t.Errorf("the handler wrote %s, want %s", got, want)
	}
}

func testCancel(t *testing.T, s *chatSite) {
	c := s.submit(t, "user:1", "hold never")
	running, _ := c.held(t)
	// With so long a grace, only the worker can end the run.
	call[runView](t, c, http.MethodPost, "/v1/runs/"+running.ID+"/cancel", `{"grace_seconds":3600}`)
	c.await(t, "cancelled")
}

func testFatalError(t *testing.T, s *chatSite) {
	// The first attempt's TTL is far beyond the test's patience.
	wantText(t, s.submit(t, "user:1", "fatal").answer(t), "recovered")
}

// wakeHeaders signs a wake as the server does.
func wakeHeaders(t *testing.T, id, body string, at time.Time, keys ...string) []string {
	t.Helper()
	var signatures []string
	for _, key := range keys {
		signer, err := standardwebhooks.NewWebhookRaw([]byte(key))
		if err != nil {
			t.Fatal(err)
		}
		signature, err := signer.Sign(id, at, []byte(body))
		if err != nil {
			t.Fatal(err)
		}
		signatures = append(signatures, signature)
	}
	return []string{"Webhook-Id", id, "Webhook-Timestamp", strconv.FormatInt(at.Unix(), 10), "Webhook-Signature", strings.Join(signatures, " ")}
}

func testWakeSignature(t *testing.T, s *chatSite) {
	body, now := fmt.Sprintf(`{"type":"job.ready","data":{"site":%d}}`, s.id), time.Now()
	const otherSite = `{"type":"job.ready","data":{"site":99}}`
	for name, test := range map[string]struct {
		body    string
		headers []string
		want    string
	}{
		"during a rotation": {body, wakeHeaders(t, "w", body, now, "a-newer-key", proc.Key), "204 "},
		"unsigned":          {body, nil, `401 {"code":"runctl_bad_signature"`},
		"another key":       {body, wakeHeaders(t, "w", body, now, "another-key"), `401 {"code":"runctl_bad_signature"`},
		"another body":      {otherSite, wakeHeaders(t, "w", body, now, proc.Key), `401 {"code":"runctl_bad_signature"`},
		"old":               {body, wakeHeaders(t, "w", body, now.Add(-10*time.Minute), proc.Key), `401 {"code":"runctl_wake_expired"`},
		"early":             {body, wakeHeaders(t, "w", body, now.Add(10*time.Minute), proc.Key), `401 {"code":"runctl_wake_expired"`},
		"no such site":      {otherSite, wakeHeaders(t, "w", otherSite, now, proc.Key), `400 {"code":"runctl_unknown_site"`},
	} {
		status, reply := anonymous.do(t, http.MethodPost, s.home+"/?rest_route=/runctl/v1/wake", test.body, test.headers...)
		if got := fmt.Sprint(status, " ", reply); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

// siteHealth returns the page of Tools > Site Health, which has the results of the direct tests in a script.
func (s *chatSite) siteHealth(t *testing.T, admin visitor) string {
	t.Helper()
	_, page := admin.get(t, s.home+"/wp-admin/site-health.php")
	return page
}

func testWakeCheck(t *testing.T, s *chatSite) {
	admin, ajax := s.logIn(t, "admin"), s.home+"/wp-admin/admin-ajax.php"
	page := s.siteHealth(t, admin)
	wantText(t, page, "runctl is connected")
	form := url.Values{"action": {"health-check-" + find(t, page, `"test":"(runctl-wake)"`)}}
	if status, _ := admin.post(t, ajax, form); status != http.StatusForbidden {
		t.Errorf("a test with no nonce got %d", status)
	}
	form.Set("_wpnonce", find(t, page, `"site_status":"(\w+)"`))
	for flag, want := range map[string]string{
		"no-fault":     "good: runctl can wake this site",
		"no-handler":   "recommended: This site has no handler for chat messages <p>Call runctl_on_message() or runctl_assistant() from the action runctl_init.",
		"rest-login":   "critical: runctl cannot wake this site <p>The REST route is blocked, probably by a security plugin",
		"firewall":     "The REST route is blocked by the web server",
		"basic-auth":   "behind basic auth",
		"redirect":     "a redirect to https://www.site.test/",
		"holding-page": "Something other than the plugin answered",
	} {
		unset := s.setFlag(t, flag)
		_, reply := admin.post(t, ajax, form)
		unset()
		var result struct {
			Data struct{ Status, Label, Description string }
		}
		if err := json.Unmarshal([]byte(reply), &result); err != nil {
			t.Fatalf("%s: %s", flag, reply)
		}
		wantText(t, fmt.Sprintf("%s: %s %s", result.Data.Status, result.Data.Label, result.Data.Description), want)
	}

	// With no handler nothing is taken, so the message loses no attempt.
	unset := s.setFlag(t, "no-handler")
	c := s.submit(t, "user:1", "whoami")
	testwait.UntilWithin(t, patience, "a wake to fail", func() bool {
		return strings.Contains(string(call[json.RawMessage](t, c, http.MethodGet, "/v1/status", "")), "runctl_no_handler")
	})
	unset()
	if r := c.await(t, "completed"); r.Attempt != 1 {
		t.Errorf("the message was answered at attempt %d", r.Attempt)
	}
}

// testClosedConnection takes away PHP's means to answer early, as under mod_php. The server then hangs up.
func testClosedConnection(t *testing.T, s *chatSite) {
	s.fpm.restart(t, "php_admin_value[disable_functions] = fastcgi_finish_request")
	defer s.fpm.restart(t, "")
	c := s.submit(t, "user:1", "hold closed")
	running, _ := c.held(t)
	// Each heartbeat follows many writes to the connection.
	deadline := func() any {
		return call[map[string]any](t, c, http.MethodGet, "/v1/runs/"+running.ID, "")["deadline_at"]
	}
	for range 2 {
		last := deadline()
		testwait.UntilWithin(t, patience, "a heartbeat", func() bool { return deadline() != last })
	}
	s.setFlag(t, "closed")
	wantText(t, c.answer(t), "attempt 1")
}

func testCopy(t *testing.T, s *chatSite) {
	original := s.submit(t, "user:1", "whoami")
	original.answer(t)
	// The same database under another name is no copy.
	if _, port, err := net.SplitHostPort(s.db.Config.Addr); err == nil && strings.HasPrefix(s.db.Config.Addr, "127.0.0.1:") {
		undo := s.editConfig(t, s.db.Config.Addr, "127.1:"+port)
		wantText(t, s.submit(t, "user:1", "whoami").answer(t), "user 1")
		undo()
	}

	clone := copyDatabase(t, s.db)
	defer s.editConfig(t, s.db.Config.DBName, clone.Config.DBName)()
	wantText(t, s.trySubmit(t, "user:1", "whoami"), "refused: site_copied")

	// The original's wakes reach the copy here, and it must take nothing.
	call[any](t, original, http.MethodPost, "/v1/sessions/"+original.id+"/messages", `{"message":"hold copy"}`)
	testwait.UntilWithin(t, patience, "the copy to refuse a wake", func() bool {
		return strings.Contains(string(call[json.RawMessage](t, original, http.MethodGet, "/v1/status", "")), "runctl_site_copied")
	})

	admin := s.logIn(t, "admin")
	page := s.siteHealth(t, admin)
	wantText(t, page, "This site may be a copy")
	link := html.UnescapeString(strings.ReplaceAll(find(t, page, `(http:[^"]+runctl_confirm_site[^"]+)\\"`), `\/`, "/"))
	forged, _, _ := strings.Cut(link, "&_wpnonce")
	admin.get(t, forged)
	anonymous.get(t, link)
	wantText(t, s.trySubmit(t, "user:1", "whoami"), "refused: site_copied")

	_, page = admin.get(t, link)
	wantText(t, page, "runctl is connected")
	original.held(t)
	s.setFlag(t, "copy")
	wantText(t, original.answer(t), "attempt 1")
}

func testFixedWakeURL(t *testing.T, s *chatSite) {
	s.serve(t)
	c := s.submit(t, "user:1", "whoami")
	s.setFlag(t, "basic-auth")
	writeFile(t, s.path("flags/basic-auth"), "staging:{PLAIN}secret\n")
	s.serve(t, "--wake-url", strings.Replace(s.url, "//", "//staging:secret@", 1)+"/?rest_route=/runctl/v1/wake")
	wantText(t, c.answer(t), fmt.Sprint("user 1 on site ", s.id))
}

func testServe(t *testing.T, s *chatSite) {
	s.serve(t)
	first, second := s.submit(t, "user:1", "whoami"), s.submit(t, "visitor:1", "whoami")
	if out := s.php(t, `echo runctl_serve(maxJobs: 2);`); out != "2" {
		t.Errorf("the worker printed %s", out)
	}
	wantText(t, first.answer(t), fmt.Sprint("user 1 on site ", s.id))
	wantText(t, second.answer(t), "user 0")
}

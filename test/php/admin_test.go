package php_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

const adminPage = "/wp-admin/tools.php?page=runctl"

// An operator has Tools > runctl open in Chromium.
type operator struct {
	browser
	site *chatSite
}

func rowOf(c chat) string { return fmt.Sprintf(`tr:has([name=target][value*="%s"])`, c.id) }

// sees reloads the page until the chat's row has all the texts.
func (o operator) sees(t *testing.T, c chat, texts ...string) {
	t.Helper()
	testwait.Poll(patience/2, func() bool {
		o.open(t, o.site.home+adminPage)
		return strings.Contains(o.text(rowOf(c)), texts[0])
	})
	for _, text := range texts {
		wantText(t, o.text(rowOf(c)), text)
	}
}

func (o operator) presses(t *testing.T, c chat, action, outcome string) {
	t.Helper()
	o.click(t, rowOf(c)+" [value="+action+"]")
	o.await(t, ".wrap", outcome)
}

// testAdminPage has the page name each cause, and follows its advice. The single site has no JavaScript.
func testAdminPage(t *testing.T, s *chatSite) {
	scripts := s.id != 1
	o := operator{s.logInBrowser(t, chromedp.Flag("blink-settings", fmt.Sprint("scriptEnabled=", scripts))), s}
	s.serve(t)
	lonely := s.submit(t, "user:1", "whoami")
	o.sees(t, lonely, "No worker", "restart the server with --wake-url wordpress")
	o.until(t, fmt.Sprint("document.body.classList.contains('js') === ", scripts))

	unset := s.setFlag(t, "firewall")
	s.serve(t, "--wake-url", "wordpress", "--wake-limit", "1")
	o.sees(t, lonely, "Wakes are failing", "answered 403 Forbidden", "Site Health")
	unset()
	lonely.answer(t)

	paused := s.submit(t, "visitor:a", "approve")
	paused.await(t, "approval_required")
	const markup = `&amp; <b>"secret"</b>`
	failed := s.submit(t, "visitor:<i>", "later "+markup)
	failed.await(t, "failed")

	refund := s.submit(t, "user:1", "refund <b>damaged</b>\u202e")
	refund.await(t, "approval_required")

	hung := s.submit(t, "user:1", "silent hung")
	s.awaitHandlers(t, 1)
	s.backdate(t, hung)
	behind := s.submit(t, "visitor:b", "whoami")
	o.sees(t, behind, "The wake limit is full", "End one that is stuck")
	o.sees(t, hung, "Its worker is silent", "admin", "use End now")
	o.screenshot(t, os.Getenv("RUNCTL_TEST_SCREENSHOT"))
	o.presses(t, hung, "end", "has ended as cancelled")
	s.setFlag(t, "hung") // its process counts against the limit until it returns
	behind.answer(t)

	o.sees(t, refund, "Waiting for your approval", "admin", `"name": "shop/refund"`, `"reason": "<b>damaged</b>\u202e"`)
	wantText(t, o.text("#the-list tr"), refund.id)
	o.checkColumns(t)
	o.presses(t, refund, "approve", "The request is approved")
	wantText(t, refund.answer(t), "true")

	o.sees(t, paused, "Paused", "use Cancel")
	o.presses(t, paused, "cancel", "has ended as cancelled")

	o.sees(t, failed, "A message has failed", "visitor:<i>", "The model is not ready", "use Retry")
	if page := o.text("body"); strings.Contains(page, "secret") {
		t.Errorf("a message is shown unasked:\n%s", page)
	}
	o.presses(t, failed, "messages", "later "+markup)
	unwanted := s.submit(t, "visitor:c", "later")
	o.sees(t, unwanted, "A message has failed", "1 failed")
	o.presses(t, unwanted, "discard", "1 failed message was discarded")
	o.checkReload(t, unwanted)
	paid := s.submit(t, "visitor:c", "pay")
	o.sees(t, paid, "A message has failed")
	o.presses(t, paid, "retry", "A tool ran before that message failed")
	s.setFlag(t, "model-ready")
	o.click(t, "[value=retry_anyway]")
	paid.answer(t)
	o.sees(t, failed, "A message has failed")
	o.presses(t, failed, "retry", "1 message was sent again")
	failed.answer(t)

	o.checkLateAnswer(t)
	o.checkModelCall(t)
	o.checkCancelOfRetry(t)
	o.checkLeases(t, lonely)
	o.checkCorruptRow(t)
	restore := s.editConfig(t, proc.Key, "a-wrong-key")
	o.open(t, s.home+adminPage)
	o.await(t, ".notice-error", "Set RUNCTL_API_KEY")
	restore()
	s.server.Stop()
	o.open(t, s.home+adminPage)
	o.await(t, ".notice-error", "runctl is not answering")
}

// checkReload reloads the page that Discard has led to, once another message of that chat has failed.
func (o operator) checkReload(t *testing.T, c chat) {
	path := "/v1/sessions/" + c.id + "/messages"
	failed := func() int {
		return len(call[struct{ Messages []any }](t, c, http.MethodGet, path+"?state=failed", "").Messages)
	}
	call[any](t, c, http.MethodPost, path, `{"message":"later","without_run":true}`)
	testwait.UntilWithin(t, patience, "the message to fail", func() bool { return failed() == 1 })
	o.do(t, chromedp.Reload())
	wantNoText(t, o.text(".wrap"), "discarded")
	if failed() != 1 {
		t.Error("the reload has discarded the message")
	}
	o.presses(t, c, "discard", "1 failed message was discarded")
}

// checkColumns narrows the window down to a phone's. Every cell must stay visible, and keep its text within it.
func (o operator) checkColumns(t *testing.T) {
	t.Helper()
	for _, width := range []int64{1100, 800, 360, 1280} {
		o.do(t, chromedp.EmulateViewport(width, 860))
		o.until(t, fmt.Sprintf(`innerWidth === %d && [...document.querySelectorAll('#the-list tr > *')]
			.every((cell) => cell.clientWidth >= (cell.matches('.why') ? 250 : 80) && cell.scrollWidth <= cell.clientWidth)`, width))
	}
}

// checkLateAnswer answers an approval from a page that was loaded before another's answer.
func (o operator) checkLateAnswer(t *testing.T) {
	c := o.site.submit(t, "visitor:d", "refund lost")
	paused := c.await(t, "approval_required")
	o.sees(t, c, "Waiting for your approval", "visitor:d")
	c.resume(t, paused, false)
	o.presses(t, c, "approve", "already answered")
	wantText(t, c.answer(t), "false")

	c = o.site.submit(t, "visitor:d", "refund lost")
	o.sees(t, c, "Waiting for your approval")
	o.presses(t, c, "refuse", "The request is refused")
	wantText(t, c.answer(t), "false")
}

func (o operator) checkModelCall(t *testing.T) {
	gate := modeltest.NewGate()
	model := modeltest.New(t, modeltest.Reply{Text: []string{"Hi"}, Gate: gate, Usage: modeltest.Usage{Input: 1234, Output: 56}})
	o.site.serve(t, "--wake-url", "wordpress", "--model-origin", model.Origin)
	c := o.site.submit(t, "user:1", "infer "+model.ChatURL())
	o.sees(t, c, "Waiting for the model")
	gate.Open()
	c.answer(t)
	o.open(t, o.site.home+adminPage+"&view=usage")
	o.await(t, "#the-list", "1,234\t56")
	o.until(t, "document.querySelectorAll('#the-list tr').length === 1")
}

// checkCancelOfRetry presses Cancel on "Waiting to retry", when the retry is still to come, under way, and over.
func (o operator) checkCancelOfRetry(t *testing.T) {
	s := o.site
	s.serve(t)
	failOnce := func(retryAfter int) chat {
		c := s.submit(t, "user:1", "hello")
		job := call[map[string]any](t, chat{site: s}, http.MethodPost, "/v1/jobs/take", "{}")
		call[any](t, c, http.MethodPost, fmt.Sprint("/v1/runs/", job["run_id"], "/finish"),
			fmt.Sprintf(`{"claim_token":%q,"status":"failed","retry_after_seconds":%d}`, job["claim_token"], retryAfter))
		return c
	}
	c := failOnce(3600)
	o.sees(t, c, "Waiting to retry")
	o.presses(t, c, "cancel", "will not be tried again")

	// The page's own form, as it would have been during a delay that has passed.
	admin := s.logIn(t, "admin")
	c = failOnce(0)
	_, page := admin.get(t, s.home+adminPage)
	form := url.Values{
		"_wpnonce":      {find(t, page, `name="_wpnonce" value="(\w+)"><input type="hidden" name="target"`)},
		"target":        {fmt.Sprintf(`{"site":%d,"owner_type":"user","owner_key":"1","run":%q}`, s.id, c.latestRun(t).ID)},
		"runctl_action": {"cancel"},
	}
	retry := call[map[string]any](t, chat{site: s}, http.MethodPost, "/v1/jobs/take", `{"wait_seconds":30}`)
	_, page = admin.post(t, s.home+adminPage, form)
	wantText(t, page, fmt.Sprint("Run ", retry["run_id"], " has been asked to stop"))
	call[any](t, c, http.MethodPost, fmt.Sprint("/v1/runs/", retry["run_id"], "/cancel"), `{"grace_seconds":0}`)
	_, page = admin.post(t, s.home+adminPage, form)
	wantText(t, page, "Nothing was stopped")
}

// backdate moves the time at which a chat's worker was last heard from, since the binary's clock cannot be moved.
func (s *chatSite) backdate(t *testing.T, c chat) {
	t.Helper()
	s.db.MustExecContext(t.Context(), "UPDATE "+s.optionsTable()+` SET option_value = REGEXP_REPLACE(option_value, '"updated_at":"[^"]+"', ?)
		WHERE option_name LIKE 'runctl\_run\_%' AND INSTR(option_value, ?)`, time.Now().Add(-2*time.Minute).UTC().Format(`"updated_at":"`+time.RFC3339+`"`), c.id)
}

func (o operator) checkLeases(t *testing.T, c chat) {
	acquire := func(holder string) map[string]any {
		return call[map[string]any](t, c, http.MethodPost, "/v1/leases/a%26amp;b/acquire", `{"ttl_seconds":600,"holder":"`+holder+`"}`)
	}
	first := acquire("<u>first</u>")
	o.open(t, o.site.home+adminPage+"&view=leases")
	o.await(t, "#the-list", "<u>first</u>")
	anonymous.do(t, http.MethodPost, o.site.server.URL+"/v1/leases/a%26amp;b/release", fmt.Sprintf(`{"token":%q}`, first["token"]),
		"Authorization", "Bearer "+proc.Key, "Runctl-Site", fmt.Sprint(o.site.id))
	acquire("second")
	for _, outcome := range []string{"has a new holder", "The lease a&amp;b is free"} {
		o.click(t, "[value=release]")
		o.await(t, ".wrap", outcome)
	}
	acquire("third")
}

func (o operator) checkCorruptRow(t *testing.T) {
	s := o.site
	s.serve(t)
	c := s.submit(t, "user:1", "whoami")
	var row string
	query := "SELECT option_name FROM " + s.optionsTable() + ` WHERE option_name LIKE 'runctl\_head\_%' AND INSTR(option_value, ?)`
	if err := s.db.GetContext(t.Context(), &row, query, c.id); err != nil {
		t.Fatal(err)
	}
	s.db.MustExecContext(t.Context(), "UPDATE "+s.optionsTable()+" SET option_value = 'junk' WHERE option_name = ?", row)
	o.sees(t, c, "A row is corrupt", row, "runctl-server doctor")
	o.open(t, s.home+adminPage+"&s="+c.id)
	o.await(t, ".wrap", "A row is corrupt")
	run(t, nil, proc.Binary(t), "doctor", "--wp-config", s.path("wp-config.php"), "--site", fmt.Sprint(s.id), "--quarantine", row)
	call[any](t, c, http.MethodPost, "/v1/sessions/"+c.id+"/messages", `{"message":"whoami","without_run":true}`)
	s.php(t, `runctl_serve(maxJobs: 1);`)
	wantText(t, c.answer(t), "user 1")
}

func testAdminAccess(t *testing.T, s *chatSite) {
	s.serve(t)
	s.php(t, `foreach (['editor', 'administrator'] as $role) {
			wp_insert_user(['user_login' => $role, 'user_pass' => 'password', 'user_email' => "$role@site.test", 'role' => $role]);
		}
		foreach (['own' => runctl_chat(null, 1), 'shared' => runctl_chat('team:1', 1), 'main' => runctl()->forSite(1)->forOwner('user', 1)] as $id => $chat) {
			$chat->startRun($chat->createSession("$id-chat"), "$id-run");
		}
		for ($i = 0, $chat = runctl_chat(null, 1); $i < 60; $i++) {
			$chat->startRun($chat->createSession("filler-$i"));
		}`)
	page := s.home + adminPage
	if status, _ := s.logIn(t, "editor").get(t, page); status != http.StatusForbidden {
		t.Errorf("an editor got %d", status)
	}
	_, list := s.logIn(t, "admin").get(t, page+"&view=running")
	for _, id := range []string{"own-chat", "shared-chat", "main-chat"} {
		wantText(t, list, id)
	}

	admin := s.logIn(t, "administrator")
	_, list = admin.get(t, page)
	// The running sessions fill a page, and the other states follow.
	_, next := admin.get(t, html.UnescapeString(find(t, list, `next-page" href="([^"]+)"`)))
	if strings.Contains(next, "filler-") || strings.Contains(next, `next-page"`) {
		t.Errorf("the second page is not the last, or repeats the first:\n%s", next)
	}
	end := func(nonce, target string) int {
		status, _ := admin.post(t, page, url.Values{"_wpnonce": {nonce}, "runctl_action": {"end"}, "target": {`{"owner_type":"user","owner_key":"1",` + target + "}"}})
		return status
	}
	nonce, own := find(t, list, `name="_wpnonce" value="(\w+)"><input type="hidden" name="target"`), fmt.Sprintf(`"site":%d,"run":"own-run"`, s.id)
	refused := [][2]string{{"wrong", own}, {nonce, `"site":"1","run":"main-run"`}, {nonce, `"site":0,"run":"main-run"`}}
	if s.id != 1 {
		refused = append(refused, [2]string{nonce, `"site":1,"run":"main-run"`}, [2]string{nonce, `"site":2,"workspace":"team:1","run":"shared-run"`})
		_, found := admin.get(t, page+"&s=shared-chat")
		if others := regexp.MustCompile(`<strong>(shared|main)-chat|Jobs:`).FindString(list + found); others != "" {
			t.Errorf("a site's administrator sees %s", others)
		}
	}
	for _, form := range refused {
		if status := end(form[0], form[1]); status != http.StatusForbidden {
			t.Errorf("%s got %d", form, status)
		}
	}
	c := chat{s, "user:1", "own-chat"}
	c.await(t, "running")
	end(nonce, own)
	c.await(t, "cancelled")
}

// testAdminEndsRunOfPHP starts afresh on the agents-api layout, with a run as agents-api stores it.
func testAdminEndsRunOfPHP(t *testing.T, s *chatSite) {
	for _, table := range []string{"wp_options", s.optionsTable()} {
		s.db.MustExecContext(t.Context(), "DELETE FROM "+table+` WHERE option_name LIKE 'runctl\_%'`)
	}
	s.php(t, `$post = wp_insert_post(['post_type' => 'agents_api_session', 'post_status' => 'private']);
		$meta = ['session_id' => 'old', 'workspace_type' => 'site', 'workspace_id' => get_current_blog_id(), 'owner_type' => 'user', 'owner_key' => 1];
		array_walk($meta, fn ($value, $key) => add_post_meta($post, "_agents_api_$key", $value));
		$at = gmdate('c', time() - 3600);
		add_option('agents_api_chat_run_control', ['queues' => [], 'events' => [], 'runs' => ['run_php' => [
			'run_id' => 'run_php', 'session_id' => 'old', 'status' => 'running', 'started_at' => $at, 'updated_at' => $at,
			'metadata' => [], '_owner' => hash('sha256', 'user:1'), '_claim_token' => 'claim_php',
		]]], '', 'no');`)
	s.serve(t, "--layout", "agents-api", "--sessions", "posts")
	admin := s.logIn(t, "admin")
	_, page := admin.get(t, s.home+adminPage)
	wantText(t, page, "PHP started it, so no deadline will end it")
	field := func(name string) []string {
		return []string{html.UnescapeString(find(t, page, `runctl-actions">.*?name="`+name+`" value="([^"]+)"`))}
	}
	_, page = admin.post(t, s.home+adminPage, url.Values{"_wpnonce": field("_wpnonce"), "target": field("target"), "runctl_action": {"end"}})
	wantText(t, page, "Run run_php has ended as cancelled")
	wantText(t, page, "Nothing is here")
}

package php_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/cookiejar"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/model/modeltest"
)

// attribute returns an attribute of the chat element on a page.
func attribute(t *testing.T, page, name string) string {
	t.Helper()
	_, text := anonymous.get(t, page)
	return html.UnescapeString(find(t, text, `<runctl-chat[^>]* `+name+`="([^"]*)"`))
}

// A caller calls a chat's token route as the element does, for a visitor.
type caller struct {
	visitor
	route string
}

func (s *shop) newCaller(t *testing.T, page string) caller {
	t.Helper()
	jar, err := cookiejar.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	return caller{visitor: visitor{client: &http.Client{Jar: jar}}, route: s.url + attribute(t, page, "token-url")}
}

// gets wants a status, and returns the session's id if one came.
func (c caller) gets(t *testing.T, want int, body string, headers ...string) string {
	t.Helper()
	status, text := c.do(t, http.MethodPost, c.route, body, append(headers, "Content-Type", "application/json")...)
	if status != want {
		t.Fatalf("%s with %q gave %d %s, want %d", body, headers, status, text, want)
	}
	if status != http.StatusCreated {
		return ""
	}
	var reply struct {
		SessionID string `json:"session_id"`
	}
	if err := json.Unmarshal([]byte(text), &reply); err != nil {
		t.Fatal(err)
	}
	return reply.SessionID
}

const create = `{"create":true}`

func testPageView(t *testing.T, s *shop) {
	rows := func() (names []string) {
		query := "SELECT option_name FROM " + s.optionsTable() + " WHERE option_name REGEXP '_runctl_limit|^runctl_.*(session|head)' " +
			"UNION SELECT meta_key FROM wp_usermeta WHERE meta_key LIKE '%runctl%'"
		if err := s.db.SelectContext(t.Context(), &names, query); err != nil {
			t.Fatal(err)
		}
		return names
	}
	// The administrator fills the cache for all later steps.
	admin := chatPage{browser: s.staff, url: s.page}
	admin.load(t)
	s.visit(t, "").sees(t, "How can I help?")
	if names := rows(); len(names) > 0 {
		t.Errorf("page views made %q", names)
	}
	_, cached := anonymous.get(t, s.page)
	wantText(t, cached, s.php(t, `echo do_shortcode('[runctl_chat]');`))

	// The plugin repeats the element's words, so that WordPress can translate them.
	script := `import(new URL('js/chat/words.js', document.querySelector('[src$="runctl-chat.js"]').src)).then(({ wordsOf }) => {
		const theirs = wordsOf(), ours = JSON.parse(` + chatElement + `.getAttribute('words'));
		return Object.keys({ ...theirs, ...ours }).filter((key) => theirs[key] !== ours[key]);
	})`
	if differing := evaluate[[]string](t, admin.browser, script); len(differing) > 0 {
		t.Errorf("Words.php and words.js differ in %q", differing)
	}
}

func testMarkupAndAccess(t *testing.T, s *shop) {
	const markup = `<img src=x onerror=document.title=1> [here](javascript:document.title=1)`
	input := fmt.Sprintf(`{"order":7,"reason":%q}`, markup)
	s.clearNotes("refunds")
	s.model.Script(
		modeltest.Reply{Text: []string{"Reply: " + markup}, Tools: []modeltest.ToolCall{tool("c", "cancel-order", input)}},
		uses(tool("r", "refund", input)),
		modeltest.Say("That is all."),
	)
	p := s.visit(t, "ann")
	p.do(t, chromedp.EmulateViewport(320, 800))
	p.send(t, "Message: "+markup)
	p.sees(t, "Message: "+markup, "Reply: <img src=x", "Allow Cancel order?", "reason\n"+markup)
	p.wantAccessible(t)
	p.eval(t, part("input")+".focus()")
	p.pressByKeyboard(t, "approve")

	s.staffSees(t, "shop/refund", markup)
	if evaluate[bool](t, s.staff, `document.querySelector('.wrap img') !== null`) {
		t.Error("Tools > runctl took a tool's input for HTML")
	}
	s.staff.click(t, "[value=refuse]")
	p.finishes(t, "That is all.")
	p.until(t, chatElement+`.shadowRoot.querySelector('[aria-live]').textContent.includes('That is all.')`)
	if evaluate[bool](t, p.browser, chatElement+`.shadowRoot.querySelector('img, a') !== null`) {
		t.Error("the chat made an image or a link of markup")
	}
}

func testVisitors(t *testing.T, s *shop) {
	c := s.newCaller(t, s.page)
	c.gets(t, http.StatusNoContent, "{}")
	c.gets(t, http.StatusUnauthorized, create, "Origin", "http://other.test")
	session := c.gets(t, http.StatusCreated, create, "Origin", s.url, "X-Real-IP", "2001:db8::1")
	if again := c.gets(t, http.StatusCreated, create); again != session {
		t.Errorf("a repeated create gave %s after %s", again, session)
	}
	c.gets(t, http.StatusUnauthorized, "{}", "Origin", "http://other.test")
	if status, _ := c.get(t, c.route+"&_method=POST&forget="+session); status != http.StatusUnauthorized {
		t.Errorf("a link to the route gave %d", status)
	}
	c.gets(t, http.StatusCreated, `{"forget":"an older one"}`)
	checkCookies(t, c)

	unset := s.setFlag(t, "no-visitors")
	c.gets(t, http.StatusUnauthorized, "{}")
	unset()
	unset = s.setFlag(t, "no-tokens")
	c.gets(t, http.StatusUnauthorized, "{}")
	s.newCaller(t, s.page).gets(t, http.StatusUnauthorized, create, "X-Real-IP", "192.0.2.3")
	unset()

	for i := range 9 {
		s.newCaller(t, s.page).gets(t, http.StatusCreated, create, "X-Real-IP", fmt.Sprint("2001:db8::a:", i))
	}
	s.newCaller(t, s.page).gets(t, http.StatusTooManyRequests, create, "X-Real-IP", "2001:db8::b")
	s.newCaller(t, s.page).gets(t, http.StatusCreated, create, "X-Real-IP", "2001:db8:0:1::b")
	c.gets(t, http.StatusNoContent, fmt.Sprintf(`{"forget":%q}`, session))
	c.gets(t, http.StatusCreated, create, "X-Real-IP", "2001:db8::1")
}

func testNewChatLimits(t *testing.T, s *shop) {
	c, session := s.newCaller(t, s.page), ""
	newChat := func() string { return fmt.Sprintf(`{"create":true,"forget":%q}`, session) }
	for range 60 {
		session = c.gets(t, http.StatusCreated, newChat(), "X-Real-IP", "192.0.2.4")
	}
	c.gets(t, http.StatusTooManyRequests, newChat())

	// A web server that listens on IPv6 writes IPv4 addresses so, and they all have the same /64.
	for range 9 {
		s.newCaller(t, s.page).gets(t, http.StatusCreated, create, "X-Real-IP", "::ffff:192.0.2.4")
	}
	s.newCaller(t, s.page).gets(t, http.StatusTooManyRequests, create, "X-Real-IP", "::ffff:192.0.2.4")
	s.newCaller(t, s.page).gets(t, http.StatusCreated, create, "X-Real-IP", "::ffff:192.0.2.5")
}

// checkCookies looks at a new visitor's cookies, and wants another's session and an altered identity to be worth nothing.
func checkCookies(t *testing.T, other caller) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, other.route+"&create=true", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("X-Real-IP", "192.0.2.1")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	cookies := response.Cookies()
	if len(cookies) != 2 {
		t.Fatalf("a new visitor got the cookies %v", cookies)
	}
	for _, cookie := range cookies {
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
			t.Errorf("the cookie is %v", cookie)
		}
	}
	identity, session := cookies[0].Name+"="+cookies[0].Value, cookies[1].Name+"="+cookies[1].Value
	bare := caller{visitor: anonymous, route: other.route}
	bare.gets(t, http.StatusCreated, "{}", "Cookie", identity+"; "+session)
	bare.gets(t, http.StatusNoContent, "{}", "Cookie", identity+"0; "+session)
	bare.gets(t, http.StatusNoContent, "{}", "Cookie", identity+"; "+cookies[1].Name+"="+other.gets(t, http.StatusCreated, "{}"))
}

func testShortcodeAttributes(t *testing.T, s *shop) {
	const agent = `sales & <b>`
	page := s.addPage(t, `[runctl_chat workspace="team:42" agent="sales &amp; &lt;b&gt;"]`)
	if got := attribute(t, page, "max-length"); got != "8000" {
		t.Errorf("max-length is %q", got)
	}
	if got := attribute(t, page, "agent"); got != agent {
		t.Errorf("agent is %q, want %q", got, agent)
	}
	c := s.newCaller(t, page)
	c.gets(t, http.StatusUnauthorized, `{"create":true,"workspace":"team:43"}`)
	c.gets(t, http.StatusCreated, `{"create":true,"workspace":"team:42"}`, "X-Real-IP", "192.0.2.2")
	c.route = s.url + attribute(t, s.page, "token-url")
	c.gets(t, http.StatusNoContent, "{}")

	existing := s.newChat(t, "user:2")
	s.model.Script(modeltest.Say("From before."))
	existing.wantAnswer(t, "Hello", "From before.")
	p := s.visit(t, "ann")
	p.url = s.addPage(t, `[runctl_chat session="`+existing.id+`"]`)
	p.load(t)
	p.sees(t, "From before.")
	chatPage{browser: s.staff, url: p.url}.load(t)
	chatPage{browser: s.staff}.sees(t, "Please log in")
}

package php_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/model/modeltest"
)

// TestAssistant runs its steps in turn, since they share a site and its model's script.
func TestAssistant(t *testing.T) {
	t.Parallel()
	for name, network := range map[string]bool{"single site": false, "network": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, network)
			step := func(name string, test func(*testing.T, *shop)) {
				if !t.Run(name, func(t *testing.T) { test(t, s) }) {
					t.FailNow() // the next step would get this one's replies
				}
			}
			step("a cached page holds nothing of its reader, and a view makes no row", testPageView)
			step("each identity finds its own history, and so does the model", testIdentities)
			step("Stop ends the model call, and New chat forgets the history", testStopAndNewChat)
			step("a read-only ability runs unasked, and another asks the user", testAbilities)
			step("a refund waits for staff, and outlasts its worker", testRefund)
			step("a visitor cannot approve", testVisitorApproval)
			step("each fault gives the visitor a sentence and staff the cause", testAssistantFaults)
			step("markup stays text, and a phone's keyboard user can chat", testMarkupAndAccess)
			step("visitors are limited, and kept to this site", testVisitors)
			step("the shortcode's attributes reach the route", testShortcodeAttributes)
			if !network { // which changes nothing in these
				step("an owner and an IPv4 address get only so many new chats", testNewChatLimits)
				step("the model is told what became of each call", testToolCalls)
				step("a call keeps its outcome when the abilities change in mid-message", testChangedAbilities)
				step("a reply that is cut, empty or endless says so", testReplyLimits)
				step("history leaves out what the model should not see again", testHistoryLimits)
				step("runctl_infer intercepts model calls alone", testInfer)
				step("the manual's snippets answer", testAssistantManual)
			}
			step("Site Health names what the assistant lacks", testAssistantHealth)
			step("deleting the plugin removes what chats left", testAssistantRemoval)
			s.fpm.wantNoWarnings(t)
		})
	}
}

func testIdentities(t *testing.T, s *shop) {
	s.clearNotes("listings")
	gate := modeltest.NewGate()
	first, second := s.visit(t, ""), s.visit(t, "")
	s.model.Script(modeltest.Reply{Text: []string{"Hello, ", "Vera."}, Gate: gate, GateAfter: 1})
	first.send(t, "I am Vera")
	first.sees(t, "Hello,")
	gate.Open()
	first.finishes(t, "Hello, Vera.")
	request := s.model.Requests()[0]
	wantText(t, request.Header.Get("Authorization"), "sk-test")
	for _, field := range []string{"bicycle shop", `"max_output_tokens":4096`, `"temperature":0.25`, "wpab__shop__refund"} {
		wantText(t, request.Body, field)
	}

	second.load(t)
	s.greet(t, second, "Walt")
	s.wantPrompt(t, "user: I am Walt")
	wantNoText(t, second.shown(), "Vera")
	s.wantHistory(t, first, "Vera")

	first.logIn(t, s.webSite, "ann")
	first.load(t)
	s.greet(t, first, "Ann")
	s.wantPrompt(t, "user: I am Ann")
	wantNoText(t, first.shown(), "Vera")
	s.wantHistory(t, s.visit(t, "ann"), "Ann")

	first.logOut(t, s.webSite)
	first.load(t)
	s.greet(t, first, "Xena")
	s.wantPrompt(t, "user: I am Xena")
	wantNoText(t, first.shown(), "Vera", "Ann")
	s.wantNoted(t, "listings", "1")
}

func (s *shop) greet(t *testing.T, p chatPage, name string) {
	t.Helper()
	s.model.Script(modeltest.Say("Hello, " + name + "."))
	p.send(t, "I am "+name)
	p.finishes(t, "Hello, "+name+".")
}

// wantHistory reloads a chat that has had its greeting, and has the model asked again.
func (s *shop) wantHistory(t *testing.T, p chatPage, name string) {
	t.Helper()
	p.load(t)
	p.sees(t, "I am "+name, "Hello, "+name+".")
	s.model.Script(modeltest.Say("You are " + name + "."))
	p.send(t, "Who am I?")
	p.finishes(t, "You are "+name+".")
	s.wantPrompt(t, "user: I am "+name, "assistant: Hello, "+name+".", "user: Who am I?")
}

func testStopAndNewChat(t *testing.T, s *shop) {
	p, gate := s.visit(t, ""), modeltest.NewGate()
	s.model.Script(modeltest.Reply{Text: []string{"Once upon", " a time"}, Gate: gate, GateAfter: 1})
	p.send(t, "A story")
	p.sees(t, "Once upon")
	p.press(t, "stop")
	gate.Abandoned(t)
	p.finishes(t, "Stopped.")
	s.greet(t, p, "Yan")
	s.wantPrompt(t, "user: A story", "assistant: Once upon\n\n[This reply was not finished.]", "user: I am Yan")

	p.press(t, "new-chat")
	p.sees(t, "How can I help?")
	s.greet(t, p, "Zoe")
	s.wantPrompt(t, "user: I am Zoe")
}

func testAbilities(t *testing.T, s *shop) {
	p := s.visit(t, "ann")
	s.greet(t, p, "back")
	p.press(t, "new-chat")
	p.sees(t, "How can I help?")
	s.clearNotes("results")
	s.model.Script(
		modeltest.Reply{Text: []string{"Let me look."}, Tools: []modeltest.ToolCall{tool("a", "find-order", `{"order":7}`)}},
		uses(tool("b", "cancel-order", `{"order":7}`), tool("c", "cancel-order", `{"order":8}`)),
		modeltest.Say("Order 7 is cancelled."),
	)
	p.send(t, "Cancel my orders")
	p.sees(t, "Tool: Find order", "Allow Cancel order?")
	s.wantNoted(t, "cancels", "")
	p.press(t, "approve")
	p.until(t, part("approval")+".innerText.includes('8')")
	p.press(t, "refuse")
	p.finishes(t, "Let me look.\n\nOrder 7 is cancelled.")

	s.wantPrompt(t, "user: Cancel my orders", "assistant: Let me look.",
		"call a", `a: {"result":{"status":"shipped","margin":"confidential","user":2}}`,
		"call b", "call c", `b: {"result":null}`, `c: {"error":"The request to run this tool was refused. It did not run."}`)
	s.wantNoted(t, "lookups", "7")
	s.wantNoted(t, "cancels", "7")
	s.wantNoted(t, "results", "1 1 1")
	s.wantNoted(t, "requests", "")
	var stored int
	query := "SELECT COUNT(*) FROM " + s.optionsTable() + " WHERE option_value LIKE '%sk-test%'"
	if err := s.db.GetContext(t.Context(), &stored, query); err != nil || stored > 0 {
		t.Errorf("%d rows have the provider's key (%v)", stored, err)
	}
}

func testRefund(t *testing.T, s *shop) {
	p := s.visit(t, "ann")
	refund := func(reply string) {
		s.clearNotes("refunds")
		s.model.Script(uses(tool("r", "refund", `{"order":7}`)), modeltest.Say(reply))
		p.send(t, "Refund order 7")
		p.sees(t, "Waiting for our staff")
		p.until(t, "!"+part("approve"))
		s.staffSees(t, "shop/refund", "ann")
		s.wantNoted(t, "refunds", "")
		s.staff.click(t, "[value=approve]")
		p.finishes(t, reply)
		s.wantNoted(t, "refunds", "7")
	}
	refund("It is refunded.")

	// A dead worker takes seconds to replace, so each site has one of the two deaths.
	flag, told := "die-in-refund", "its outcome is unknown"
	if s.id != 1 {
		flag, told = "die-after-refund", `{"result":"refunded"}`
	}
	s.setFlag(t, flag)
	refund("Done, " + flag)
	if _, err := os.Stat(s.path("flags/" + flag)); err == nil {
		t.Errorf("no worker met %s", flag)
	}
	wantText(t, s.lastPrompt(t), told)
	s.wantNoted(t, "requests", `"shop/refund" "shop/refund"`)
	wantText(t, s.noted("mail"), s.home+adminPage)
	if mails := strings.Count(s.noted("mail"), "waits for your approval"); mails != 1 {
		t.Errorf("the administrator got %d emails, want 1", mails)
	}
}

func testVisitorApproval(t *testing.T, s *shop) {
	p := s.visit(t, "")
	s.clearNotes("cancels")
	s.model.Script(uses(tool("c", "cancel-order", `{"order":9}`)), modeltest.Say("Our staff said no."))
	p.send(t, "Cancel order 9")
	p.sees(t, "Waiting for our staff")
	s.staffSees(t, "shop/cancel-order")
	s.staff.click(t, "[value=refuse]")
	p.finishes(t, "Our staff said no.")
	s.wantNoted(t, "cancels", "")
}

func testAssistantFaults(t *testing.T, s *shop) {
	const failed = "This message could not be answered."
	p := s.visit(t, "")

	s.model.Script(modeltest.Refuse(http.StatusUnauthorized, "Incorrect API key provided"))
	p.send(t, "One")
	p.finishes(t, failed)
	wantNoText(t, p.shown(), "API key")
	s.staffSees(t, "Incorrect API key provided")
	s.model.Script(modeltest.Say("The key works."))
	p.press(t, "retry")
	p.finishes(t, "The key works.")

	unset := s.setFlag(t, "no-key")
	s.php(t, `foreach ($wpdb->get_col("SELECT option_name FROM $wpdb->options WHERE option_name LIKE '%runctl_models%'") as $name) delete_option($name);`)
	p.send(t, "Two")
	p.finishes(t, failed)
	wantNoText(t, p.shown(), "provider")
	s.staffSees(t, "Settings > Connectors")
	wantText(t, s.health(t), "critical: <p>No AI provider")
	unset()

	unset = s.setFlag(t, "small-budget")
	p.send(t, "Three")
	p.finishes(t, "reached its limit for today")
	wantText(t, s.fpm.errorLog(), "budget")
	unset()
	unset = s.setFlag(t, "small-site-budget")
	s.newChat(t, "visitor:new").ask(t, "Four", "budget_exceeded")
	unset()

	s.server.Stop()
	p.open(t, s.page)
	p.sees(t, "Chat is unavailable just now.")
	wantNoText(t, p.shown(), s.serverAddr)
	s.staffSees(t, "RUNCTL_URL")
	s.start()
	p.sees(t, "The key works.")
	s.greet(t, p, "Uma")
	s.wantPrompt(t, "user: One", "assistant: The key works.", "user: I am Uma")
}

func testToolCalls(t *testing.T, s *shop) {
	outcomes := []struct{ ability, input, told string }{
		{ability: "hours", input: "{}", told: "nine to five"},
		{ability: "hours", input: `{"made":"up"}`, told: "nine to five"},
		{ability: "search", input: "", told: "everything"},
		{ability: "subscribe", input: "{}", told: "subscribed"},
		{ability: "find-order", input: `{"order":1}`, told: `"user":0`},
		{ability: "find-order", input: `{"order":`, told: "order is a required property"},
		{ability: "cancel-order", input: `{"order":"all"}`, told: "is not of type integer"},
		{ability: "sales", input: "{}", told: "may not use this tool"},
		{ability: "broken", input: "{}", told: `{"error":"The tool failed."}`},
		{ability: "unlisted", input: "{}", told: "no such tool"},
	}
	var reply modeltest.Reply
	for i, outcome := range outcomes {
		reply.Tools = append(reply.Tools, tool(fmt.Sprint("t", i), outcome.ability, outcome.input))
	}
	s.model.Script(reply, modeltest.Say("Done."))
	c := s.newChat(t, "visitor:tools")
	c.wantAnswer(t, "Try everything", "Done.")
	for i, outcome := range outcomes {
		wantText(t, find(t, s.lastPrompt(t), fmt.Sprintf("(?m)^t%d: (.*)", i)), outcome.told)
	}
	wantText(t, s.fpm.errorLog(), "db.internal is down")
	events := fmt.Sprint(call[any](t, c, http.MethodGet, "/v1/runs/"+c.latestRun(t).ID+"/events", ""))
	wantText(t, events, "shop/find-order")
	wantNoText(t, events, "confidential", "nine to five", "shop/sales")
}

// testChangedAbilities changes the site's code while the last call of a reply waits for its approval.
func testChangedAbilities(t *testing.T, s *shop) {
	c, cancel := s.newChat(t, "user:2"), tool("c", "cancel-order", `{"order":5}`)
	approve := func(paused runView) {
		t.Helper()
		c.resume(t, paused, true)
		if r := c.await(t, "completed"); r.Attempt != 1 || c.written(t, r) != "Done." {
			t.Errorf("attempt %d answered %q", r.Attempt, c.written(t, r))
		}
	}
	s.clearNotes("lookups", "cancels")

	addLookups := s.setFlag(t, "without-find-order")
	s.model.Script(uses(tool("a", "find-order", `{"order":5}`), tool("b", "hours", "{}"), cancel), modeltest.Say("Done."))
	paused := c.ask(t, "Cancel order 5", "approval_required")
	addLookups()
	s.setFlag(t, "without-hours")
	approve(paused)
	s.wantPrompt(t, "user: Cancel order 5", "call a", "call b", "call c",
		`a: {"error":"There is no such tool."}`, `b: {"result":"nine to five"}`, `c: {"result":null}`)
	s.wantNoted(t, "lookups", "")
	s.wantNoted(t, "cancels", "5")

	for _, change := range []string{"without-cancel-order", "staff-cancels"} {
		s.model.Script(uses(cancel), modeltest.Say("Done."))
		paused = c.ask(t, "Again", "approval_required")
		undo := s.setFlag(t, change)
		approve(paused)
		undo()
		wantText(t, s.lastPrompt(t), `c: {"error":"The tool was changed or removed meanwhile. It did not run."}`)
		s.wantNoted(t, "cancels", "5")
	}
}

// streamOf is a reply that sends these events of the Responses API.
func streamOf(events ...string) modeltest.Reply {
	return modeltest.Reply{Handler: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			_, _ = io.WriteString(w, "data: "+event+"\n\n")
		}
	}}
}

// cutReply stops for a reason after some text and the start of a tool call.
func cutReply(reason string) modeltest.Reply {
	return streamOf(`{"type":"response.output_text.delta","delta":"It began"}`,
		`{"type":"response.incomplete","response":{"id":"r","status":"incomplete","incomplete_details":{"reason":"`+reason+`"},`+
			`"output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"It began"}]},`+
			`{"type":"function_call","call_id":"x","name":"wpab__shop__search","arguments":"{\"te"}]}}`)
}

var emptyReply = streamOf(`{"type":"response.completed","response":{"id":"r","status":"completed","output":[]}}`)

func testReplyLimits(t *testing.T, s *shop) {
	c := s.newChat(t, "visitor:limits")
	// OpenAI's plugin reports the first as an error, and the second as a finish reason, as Google's does.
	for _, reason := range []string{"max_output_tokens", "another"} {
		s.model.Script(cutReply(reason))
		c.wantAnswer(t, "An epic", "It began\n\n(This reply reached its length limit.)")
	}

	s.model.Script(modeltest.Say(" "), emptyReply)
	c.wantAnswer(t, "Say nothing", " I have no answer to that.")
	c.wantAnswer(t, "Send nothing", "I have no answer to that.")
	wantText(t, s.fpm.errorLog(), "could not read a reply")

	s.clearNotes("lookups")
	for range 12 {
		s.model.Script(uses(tool("same", "find-order", `{"order":1}`)))
	}
	c.wantAnswer(t, "Loop", "I could not finish this. Please ask for one thing at a time.")
	s.wantNoted(t, "lookups", strings.TrimSpace(strings.Repeat("1 ", 11)))
}

func testHistoryLimits(t *testing.T, s *shop) {
	c := s.newChat(t, "visitor:history")
	s.model.Script(modeltest.Say("Old."), modeltest.Say("Noted."))
	c.wantAnswer(t, strings.Repeat("é", 8000), "Old.")
	c.wantAnswer(t, "Recent", "Noted.")
	c.wantAnswer(t, strings.Repeat("é", 8001), "That message is too long. Please keep it to 8000 characters.")
	c.wantAnswer(t, " ", "I can only read text. Please write your question.")

	refusal := modeltest.Refuse(http.StatusBadRequest, "Not that")
	s.model.Script(refusal, uses(tool("f", "find-order", `{"order":3}`)), refusal, modeltest.Say("Yes."))
	c.ask(t, "Refused", "failed")
	c.ask(t, "Half done", "failed")
	c.wantAnswer(t, "Still there?", "Yes.")
	s.wantPrompt(t, "user: Recent", "assistant: Noted.",
		"user: Half done", `assistant: [This reply was not finished. It called shop/find-order with {"order":3}.]`,
		"user: Still there?")
}

func testInfer(t *testing.T, s *shop) {
	s.setFlag(t, "own-handler")
	s.setFlag(t, "no-stand-in")
	// PHP makes the request that is no model call, and so makes it in each pass.
	sms := modeltest.Say("Sent.")
	c, before := s.newChat(t, "user:1"), len(s.model.Requests())
	s.model.Script(sms, modeltest.Say("Streamed."), sms)
	c.wantAnswer(t, s.model.ChatURL(), "Streamed. / Streamed.")
	requests := s.model.Requests()[before:]
	if len(requests) != 3 || requests[0].Stream || !requests[1].Stream {
		t.Fatalf("the provider got %+v", requests)
	}
	wantText(t, requests[1].Body, `"metadata":{}`)

	// The provider changes while a call is under way. Its reply is not used, and its text is not shown twice.
	gate := modeltest.NewGate()
	s.model.Script(sms, modeltest.Reply{Text: []string{"First."}, Gate: gate}, sms, sms, modeltest.Say("Second."), sms)
	c.ask(t, s.model.ChatURL(), "running")
	gate.Reached(t)
	unset := s.setFlag(t, "other-url")
	gate.Open()
	if r := c.await(t, "completed"); r.Attempt != 2 || c.written(t, r) != "Second. / Second." {
		t.Errorf("attempt %d answered %q", r.Attempt, c.written(t, r))
	}
	unset()

	other := modeltest.New(t)
	s.model.Script(sms)
	wantText(t, c.ask(t, other.ChatURL(), "failed").Error, "--model-origin")
	s.model.Script(sms)
	s.setFlag(t, "blocked")
	wantText(t, c.ask(t, s.model.ChatURL(), "failed").Error, "http_request_not_executed")

	if got := s.php(t, `echo runctl_infer('a', fn () => 'no job');`); got != "no job" {
		t.Errorf("outside a job it gave %q", got)
	}
}

func testAssistantManual(t *testing.T, s *shop) {
	plugin := s.path("wp-content/mu-plugins/manual.php")
	defer os.Remove(plugin)
	for _, block := range codeBlocks(t, "assistant.md", "php") {
		writeFile(t, plugin, "<?php "+block)
		s.model.Script(modeltest.Say("It works."))
		s.newChat(t, "user:2").wantAnswer(t, "Hello", "It works.")
	}

	// The last snippet is a handler of its own, for which a reply that cannot be read is not worth a second attempt.
	s.model.Script(emptyReply)
	c := s.newChat(t, "user:2")
	wantText(t, c.ask(t, "Hello", "failed").Error, `"output"`)
	s.model.Script(modeltest.Say("Next."))
	c.wantAnswer(t, "Again", "Next.")
	if attempts := strings.Count(s.fpm.errorLog(), "(prompt_builder_error)"); attempts != 1 {
		t.Errorf("%d attempts met the same reply", attempts)
	}
}

func testAssistantHealth(t *testing.T, s *shop) {
	wantText(t, s.health(t), "good")

	unset := s.setFlag(t, "typo")
	wantText(t, s.health(t), "critical: <p>In approvals, shop/refnud must be")
	wantText(t, s.newChat(t, "user:2").ask(t, "Refund", "failed").Error, "shop/refnud")
	unset()

	if !hasAIClient(t) {
		unset = s.setFlag(t, "no-stand-in")
		wantText(t, s.health(t), "needs WordPress 7")
		unset()
	}
	s.serve(t, wakingServer...)
	wantText(t, s.health(t), "--model-origin "+s.model.Origin)
	s.serve(t, "--sessions", "none")
	wantText(t, s.health(t), "--sessions builtin")
}

func testAssistantRemoval(t *testing.T, s *shop) {
	left := func() string {
		return s.php(t, `$query = "SELECT meta_key FROM $wpdb->usermeta UNION SELECT option_name FROM $wpdb->options";
			$query .= is_multisite() ? " UNION SELECT meta_key FROM $wpdb->sitemeta" : '';
			echo implode(' ', preg_grep('/_runctl_(session|limit|models|approval)/', $wpdb->get_col($query)));`)
	}
	for _, kind := range []string{"session", "limit", "models", "approval"} {
		wantText(t, left(), "_runctl_"+kind)
	}
	s.php(t, `require_once ABSPATH . 'wp-admin/includes/plugin.php'; uninstall_plugin('runctl/runctl.php');`)
	wantNoText(t, left(), "runctl")
}

package streams_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// say is the body by which useChat sends a message.
func say(id, text string) Obj {
	return Obj{"id": "s", "trigger": "submit-message", "messages": []Obj{{"id": id, "role": "user", "parts": []Obj{{"type": "text", "text": text}}}}}
}

func regenerate(id, text string) Obj {
	body := say(id, text)
	body["trigger"] = "regenerate-message"
	return body
}

func approve(pauseID string, approved bool) Obj {
	part := Obj{"type": "tool-publish", "toolCallId": "c1", "state": "approval-responded", "approval": Obj{"id": pauseID, "approved": approved, "reason": "why"}}
	return Obj{"id": "s", "messageId": "mine", "messages": []Obj{{"id": "mine", "role": "assistant", "parts": []Obj{part}}}}
}

type replyStream struct {
	*Stream
	t *testing.T
	// messageID is that of the start chunk.
	messageID string
}

func ask(t *testing.T, c *Client, body Obj) replyStream {
	t.Helper()
	return started(t, PostStream(t, c, "/v1/chat", body))
}

func reload(t *testing.T, c *Client) replyStream {
	t.Helper()
	return started(t, OpenStream(t, c, "/v1/chat/s/stream", ""))
}

func started(t *testing.T, stream *Stream) replyStream {
	t.Helper()
	if stream.Header.Get("X-Vercel-Ai-Ui-Message-Stream") != "v1" {
		t.Fatalf("got status %d with the headers %v", stream.StatusCode, stream.Header)
	}
	s := replyStream{Stream: stream, t: t}
	s.messageID, _ = s.expect("start")["messageId"].(string)
	return s
}

// expect reads chunks of those types, and returns the last. After one that ends a reply, the stream must end.
func (s replyStream) expect(types string) (chunk Obj) {
	s.t.Helper()
	for _, want := range strings.Fields(types) {
		chunk = nil
		if data, err := s.Data(); err != nil || json.Unmarshal([]byte(data), &chunk) != nil || chunk["type"] != want {
			s.t.Fatalf("got %s and %v, want %s of: %s", data, err, want, types)
		}
		if want == "finish" || want == "abort" || want == "error" {
			if data, _ := s.Data(); data != "[DONE]" {
				s.t.Fatalf("got %s, want [DONE]", data)
			}
			s.ExpectEnd()
		}
	}
	return chunk
}

const wholeReply = "message-metadata start-step text-start text-delta text-end finish-step finish"

const bareApproval = "message-metadata start-step tool-input-available tool-approval-request finish-step finish"

func answer(c *Chat, message string) {
	job := c.Take(message, 1)
	job.Say("delta", "re: "+message)
	job.End("completed")
}

func TestChatSendsAMessageOnceAndStreamsItsJob(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		browser := c.Browser(c.Token("s"))
		browser.Get("/v1/chat/s/stream").Want(204)
		Submit(c.A, "s", "from another tab")
		file := Obj{"type": "file", "mediaType": "image/png", "url": "https://example.com/a.png"}
		body := Obj{"id": "s", "agent": "helper", "page": 7, "messages": []Obj{
			{"id": "m0", "role": "user", "parts": []Obj{{"type": "text", "text": "earlier"}}},
			{"id": "m1", "role": "user", "parts": []Obj{{"type": "text", "text": "two"}, file, {"type": "text", "text": "lines"}}},
		}}
		first, repeat := ask(t, browser, body), ask(t, c.A, body)
		answer(c, "from another tab")

		job := c.Take("two\nlines", 1)
		job.Has("message.queued_message_id", first.messageID).Has("message.attachments.0", file).
			Has("message.client_context", Obj{"agent": "helper", "page": 7}).Has("message.agent", "helper")
		if got := first.expect("message-metadata")["messageMetadata"].(Obj)["run_id"]; got != job.Text("run_id") {
			t.Errorf("the run is %v", got)
		}
		job.Call("events", Obj{"type": "usage", "metadata": Obj{"api_key": "k"}}).Want(201)
		if data := first.expect("data-usage")["data"].(Obj); data["metadata"].(Obj)["api_key"] != "[redacted]" {
			t.Errorf("a browser got %v", data)
		}
		reloaded := reload(t, browser)
		job.End("completed")
		first.expect("finish")
		for _, s := range []replyStream{repeat, reloaded, ask(t, browser, body)} {
			s.expect("message-metadata data-usage finish")
			if s.messageID != first.messageID {
				t.Errorf("the reply is to %s, want %s", s.messageID, first.messageID)
			}
		}
		c.NoJob()
	})
}

func TestChatSendsAgainForAnEditOrARegenerate(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		first, joined := ask(t, c.A, say("m", "hello")), ask(t, c.B, regenerate("m", "hello"))
		answer(c, "hello")
		first.expect(wholeReply)
		joined.expect(wholeReply)
		c.NoJob()

		again := ask(t, c.B, regenerate("m", "hello"))
		job := c.Take("hello", 1)
		c.A.Post(job.Path+"/cancel", nil).Want(200)
		afterStop := ask(t, c.B, regenerate("m", "hello"))
		job.End("completed")
		again.expect("message-metadata abort")
		answer(c, "hello")
		afterStop.expect(wholeReply)

		edited := ask(t, c.B, say("m", "hullo"))
		answer(c, "hullo")
		edited.expect(wholeReply)
	})
}

func TestChatHidesOnlyTheAttemptsThatShowedNothing(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		s := ask(t, c.Browser(c.Token("s")), say("m", "hello"))
		failure := Obj{"status": "failed", "error": "a secret", "retry_after_seconds": 0}
		c.Take("hello", 1).Call("finish", failure).Want(200)
		job := c.Take("hello", 2)
		job.Say("delta", "half")
		job.Call("finish", failure).Want(200)
		if text := s.expect("message-metadata message-metadata start-step text-start text-delta text-end error")["errorText"].(string); strings.Contains(text, "secret") {
			t.Errorf("a browser got %q", text)
		}
		waiting := reload(t, c.B)
		c.Take("hello", 3).Call("finish", failure).Want(200)
		waiting.expect("message-metadata error")
		ask(t, c.B, say("m", "hello")).expect("error")
		c.A.Post("/v1/sessions/s/messages/"+s.messageID+"/retry", nil).Want(202)
		answer(c, "hello")
		ask(t, c.B, say("m", "hello")).expect(wholeReply)

		ask(t, c.B, regenerate("m", "hello"))
		c.Take("hello", 1).GiveUp()

		s = ask(t, c.B, regenerate("m", "hello"))
		c.A.Get("/v1/sessions/s").Has("failed", 0).Has("queued", 1)
		answer(c, "hello")
		s.expect(wholeReply)
	})
}

func TestChatApprovals(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		browser := c.Browser(c.A.Post("/v1/tokens", Obj{"session_id": "s", "allow": []string{"resume"}}).Want(201).Text("token"))
		const call = "message-metadata start-step text-start text-delta text-end tool-input-available"
		const question = call + " tool-approval-request finish-step finish"
		for id, approved := range map[string]bool{"yes": true, "no": false} {
			s := ask(t, browser, say(id, "publish"))
			job := c.Take("publish", 1)
			job.Say("delta", "May I?")
			pause := job.Pause(Obj{"id": "c1", "name": "publish", "input": Obj{"post": 1}}, nil)
			s.expect(question)
			reload(t, browser).expect(question)

			c.Browser(c.Token("s")).Post("/v1/chat", approve(pause, approved)).Refused(403, "scope_forbidden")
			browser.Post("/v1/chat", approve("pause_old", approved)).Refused(409, "status_changed")
			s = ask(t, browser, approve(pause, approved))
			if s.messageID != "mine" {
				t.Errorf("the reply goes on in %s", s.messageID)
			}
			browser.Post("/v1/chat", approve(pause, approved)).Refused(409, "status_changed")
			reloaded := reload(t, browser)
			job = c.Take("publish", 1)
			job.Has("resumed.answer", Obj{"approved": approved, "reason": "why"})
			job.Call("events", Obj{"type": "tool_result", "metadata": Obj{"id": "c1"}}).Want(201)
			job.End("completed")
			rest := map[bool]string{true: "tool-input-available tool-output-available finish", false: "tool-output-denied finish"}[approved]
			s.expect(rest)
			reloaded.expect(call + " finish-step " + rest)
		}
		browser.Post("/v1/chat", approve("pause_old", true)).Refused(409, "status_changed")
	})
}

func TestChatMessageCancelsAJobBeforeItThatIsPausedOrPauses(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		ask(t, c.A, say("m1", "publish"))
		job := c.Take("publish", 1)
		job.Pause(nil, nil)
		ask(t, c.A, say("m1", "publish")).expect(bareApproval)
		s := ask(t, c.A, say("m2", "never mind"))
		c.A.Get(job.Path).Has("status", "cancelled")

		job = c.Take("never mind", 1)
		last := ask(t, c.B, say("m3", "stop"))
		job.Call("pause", nil).Want(200).Has("status", "cancelled")
		s.expect("message-metadata abort")
		c.Take("stop", 1).Call("pause", nil).Want(200).Has("status", "approval_required")
		last.expect(bareApproval)
	})
}

func TestChatMessageStillSupersedesWhenALaterOneIsWithdrawn(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		ask(t, c.A, say("m1", "one"))
		job := c.Take("one", 1)
		second := ask(t, c.A, say("m2", "two"))
		third := ask(t, c.B, say("m3", "three"))
		c.A.Delete("/v1/sessions/s/messages/" + third.messageID).Want(204)
		job.Call("pause", nil).Want(200).Has("status", "cancelled")
		answer(c, "two")
		second.expect(wholeReply)
	})
}

func TestChatStaysOpenThroughAnOperatorsPause(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		browser := c.Browser(c.A.Post("/v1/tokens", Obj{"session_id": "s", "allow": []string{"resume"}}).Want(201).Text("token"))
		s := ask(t, browser, say("m1", "refund"))
		job := c.Take("refund", 1)
		request := Obj{"name": "refund", "input": Obj{"api_key": "k"}}
		pause := job.Call("pause", Obj{"approver": "operator", "request": request}).Want(200).Text("pause.id")
		data := s.expect("message-metadata data-pause")["data"].(Obj)
		if data["status"] != "waiting" || data["request"].(Obj)["input"].(Obj)["api_key"] != "[redacted]" {
			t.Errorf("a browser got %v", data)
		}
		browser.Post("/v1/chat", approve(pause, true)).Refused(403, "scope_forbidden")
		joined := ask(t, browser, regenerate("m1", "refund"))
		joined.expect("message-metadata data-pause")
		ask(t, browser, say("m2", "hello?"))
		c.A.Get("/v1/sessions/s").Has("queued", 1)

		c.A.Post(job.Path+"/resume", Obj{"pause_id": pause, "answer": Obj{"approved": false}}).Want(200)
		c.Take("refund", 1).End("completed")
		for _, s := range []replyStream{s, joined} {
			if data := s.expect("data-pause")["data"].(Obj); data["status"] != "refused" {
				t.Errorf("after the refusal a browser got %v", data)
			}
			s.expect("finish")
		}
	})
}

func TestChatRegenerateRetriesAFailedMessageWithItsSteps(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		id := ask(t, c.A, say("m", "refund")).messageID
		job := c.Take("refund", 1)
		job.Call("steps", Obj{"name": "paid", "result": 5}).Want(200)
		retry := func(body Obj) {
			t.Helper()
			ask(t, c.Browser(c.Token("s")), body)
			job = c.Take("refund", 1)
			job.Has("message_id", id).Has("steps.*.name", []string{"paid"})
		}
		fail := Obj{"status": "failed", "retry": false}

		job.Call("finish", fail).Want(200)
		retry(regenerate("m", "refund"))

		job.Call("finish", fail).Want(200)
		c.Env.Advance(2 * time.Hour) // the call is no longer recorded
		retry(regenerate("m", "refund"))

		job.Call("finish", fail).Want(200)
		converse(c, "later")
		loaded := regenerate("after a reload", "refund")
		loaded["messages"].([]Obj)[0]["metadata"] = Obj{"queued_message_id": id}
		retry(loaded)
	})
}

func TestChatRegenerateLeavesToAnOperatorWhatOnlyOneMayRetry(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		browser := c.Browser(c.Token("s"))
		id := ask(t, browser, say("m", "refund")).messageID
		job := c.Take("refund", 1)
		job.Call("heartbeat", Obj{"retry_by": "operator"}).Want(200)
		job.End("failed")
		browser.Post("/v1/chat", regenerate("m", "refund")).Refused(403, "scope_forbidden")
		c.A.Get("/v1/sessions/s").Has("failed", 1).Has("queued", 0)
		ask(t, c.A, regenerate("m", "refund"))
		c.Take("refund", 1).Has("message_id", id)
	})
}

func TestChatStreamsTheReplyToANamedMessage(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		const path = "/v1/chat/s/stream?message_id="
		replyTo := func(id string) replyStream { return started(t, OpenStream(t, c.Browser(c.Token("s")), path+id, "")) }
		answered := Submit(c.A, "s", "answered")
		job := failAndTake(c, c.Take("answered", 1))
		job.Say("delta", "whole")
		job.End("completed")

		givenUp := Submit(c.A, "s", "given up")
		c.Take("given up", 1).Call("finish", Obj{"status": "failed", "retry_after_seconds": 60}).Want(200)
		untried := Submit(c.A, "s", "untried")
		c.A.Delete("/v1/sessions/s/messages/" + untried).Want(204)
		c.A.Delete("/v1/sessions/s/messages/" + givenUp).Want(204)
		converse(c, strings.Fields("a b c d e f g h")...)

		replyTo(answered).expect(wholeReply)
		replyTo(givenUp).expect("abort")
		c.B.Get(path + untried).Want(204)
		c.Open("other")
		c.B.Get("/v1/chat/other/stream?message_id=" + answered).Want(204)
	})
}

func TestChatSaysWhyAReplyWithNoJobEnds(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		c, giveTo := CallbackChat(t, env)
		s := ask(t, c.B, say("withdrawn", "hello"))
		Together(101, func(int) { Submit(c.A, "s", "more than a stream names") })
		c.A.Delete("/v1/sessions/s/messages/" + s.messageID).Want(204)
		s.expect("abort")

		s = ask(t, c.B, say("erased", "hello"))
		c.A.Delete("/v1/sessions/s").Want(204)
		s.expect("abort")

		s = ask(t, c.B, say("disowned", "hello"))
		giveTo(Bob)
		c.NoJob()
		s.expect("error")

		giveTo(Alice)
		s = ask(t, c.B, say("drained", "hello"))
		c.ReplicaB.Stop()
		s.expect("error")
	})
}

func TestChatThatRunsOutOfMemoryEndsInAnError(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	browser := c.Browser(c.Token("s"))
	ask(t, c.A, say("m", "hello"))
	job := c.Take("hello", 1)
	for range 30 { // each is small enough to be read, and grows sixfold as JSON
		job.Say("delta", strings.Repeat("\x01", 500))
	}
	job.End("completed")
	for range 4 {
		body, sender := io.Pipe()
		defer sender.Close()
		req, _ := browser.Request(t.Context(), "POST", "/v1/sessions/s/messages", nil)
		req.Body = body
		go browser.HTTP.Do(req)
		sender.Write(make([]byte, 1<<20))
	}
	c.ReplicaB.AwaitMetric("runctl_held_bytes", 4*(1<<20-16<<10))
	ask(t, browser, say("m", "hello")).expect("error")
}

func TestChatNamesWhatIsWrongWithABody(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	for body, cause := range map[string]string{
		`{"messages":[]}`: "id is required",
		`{"id":"s","messages":[{"role":"assistant","parts":[{"state":"approval-responded","approval":{"id":"p"}}]}]}`: "approval.approved",
		`{"id":"s","access_token":"t","messages":[{"id":7,"role":"user","parts":[{"type":"file"}]}]}`:                 "Authorization",
		`{"id":"s"}`:                "messages is required",
		`{"id":"s","messages":[1]}`: "{id, role, parts}",
		`{"id":"s","messages":[{"id":"m","role":"user","content":"hi"}]}`:                          "no text and no file",
		`{"id":"s","messages":[{"id":"m","role":"user","parts":[{"type":"text","text":" \n"}]}]}`:  "no text and no file",
		`{"id":"s","messages":[{"role":"user","parts":[{"type":"text","text":"hi"}]}]}`:            "no id",
		`{"id":"s","messages":[{"id":"m","role":"assistant","parts":[]}]}`:                         "no user message",
		`{"id":"s","messages":[{"role":"assistant","parts":[{"state":"approval-responded"}]}]}`:    "approval.id",
		`{"id":"s","trigger":"x","messages":[{"id":"m","role":"user","parts":[{"type":"file"}]}]}`: "trigger",
	} {
		if detail := c.A.Post("/v1/chat", body).Refused(400, "invalid_request").Text("detail"); !strings.Contains(detail, cause) {
			t.Errorf("%s is refused with %q, which lacks %q", body, detail, cause)
		}
	}
	c.NoJob()
}

package fault

import (
	"fmt"
	"slices"
	"time"
)

const (
	// conversations is how many run at a time. It is above wakeLimit, so that they queue for places.
	conversations           = 6
	messagesPerConversation = 4
)

// scripts are handed out in turn, so that the first conversations have them all.
var scripts = []string{
	scriptInfer, scriptOnce, scriptBudget, scriptAnswer,
	scriptBudget, scriptPause, scriptInferFail, scriptFailOnce,
	scriptApprove, scriptInferWait, scriptAbandon, scriptInfer,
	scriptAwait, scriptInfer, scriptFail, scriptInferWait,
	scriptInfer, scriptOnceFail, scriptInfer,
}

// parseMessage reads a message's place in its conversation, and its script.
func parseMessage(text string) (place int, script string) {
	_, _ = fmt.Sscan(text, &place, &script) // a text that is neither fails the conversation's checks
	return place, script
}

// A conversation is an owner who sends some messages, and leaves them to woken workers.
type conversation struct {
	*client[struct{}]
	// who owns no other session, so that its usage is this conversation's.
	who  string
	sent []message
	// cancelled has the ids of the messages whose job the owner has cancelled.
	cancelled map[string]bool
	// approved has, for each message, the ids of the approvals that were answered.
	approved map[string][]string
}

func conversationRound(rig *Rig, n uint64) error {
	r := newRound[struct{}](rig, n)
	r.site = rig.site.id
	if r.rand.IntN(2) == 0 {
		r.workspace = ""
	}
	c := conversation{client: r.client("owner"), who: fmt.Sprint("user:", 100+n), cancelled: map[string]bool{}, approved: map[string][]string{}}
	c.createSession(c.who, r.id)
	stream, stop := c.follow(c.as(c.who, "/v1/sessions/"+r.id+"/events", nil))
	defer stop()
	next := int(rig.site.scripted.Add(messagesPerConversation)) - messagesPerConversation
	for place := range messagesPerConversation {
		text := fmt.Sprint(place, " ", scripts[(next+place)%len(scripts)])
		req := r.sendTo(r.id, text)
		req.owner, req.key = c.who, c.fresh()
		c.sent = append(c.sent, message{ID: c.prepare(req).QueuedID, Message: text})
	}

	err := c.attend()
	if err == nil {
		latest := c.get("/v1/sessions/" + c.id).Latest
		c.persist("the stream's last event", func() bool { return stream.sawEnd(latest) })
	}
	stop()
	shifts := rig.site.log.of(r.id)
	if err == nil {
		err = c.check(shifts, stream)
	}
	if err != nil {
		return fmt.Errorf("%w; the workers had:%s", err, lines(shifts))
	}
	return nil
}

func (c conversation) get(path string) reply { return c.prepare(c.as(c.who, path, nil)) }

// attend resumes and cancels as the scripts need, until the session has nothing left to do.
func (c conversation) attend() error {
	// The limit is on the time with no progress, since faults may go on for long.
	for last, changed := "", time.Now(); !c.rig.t.Failed(); time.Sleep(100 * time.Millisecond) { // as a page polls
		session := c.get("/v1/sessions/" + c.id)
		switch state := string(session.body); {
		case session.Queued == 0 && len(session.Active) == 0:
			return nil
		case state != last:
			last, changed = state, time.Now()
		case time.Since(changed) > patience:
			status := c.ask(c.as(c.who, "/v1/status", nil)).body
			return fmt.Errorf("the session was stranded for %s as %s, with the status %s", patience, state, status)
		}
		for _, id := range session.Active {
			c.attendRun("/v1/runs/" + id)
		}
	}
	return nil
}

func (c conversation) attendRun(path string) {
	got := c.get(path)
	awaits := slices.ContainsFunc(c.sent, func(m message) bool {
		_, script := parseMessage(m.Message)
		return m.ID == got.MessageID && script == scriptAwait
	})
	switch {
	case got.Pause.ID != "":
		resume := c.as(c.who, path+"/resume", obj{"pause_id": got.Pause.ID})
		resume.key = c.fresh()
		c.prepare(resume)
		if got.Pause.Approver == "operator" {
			c.approved[got.MessageID] = append(c.approved[got.MessageID], got.Pause.ID)
		}
	case awaits && got.Status == "running":
		c.prepare(c.as(c.who, path+"/cancel", obj{"grace_seconds": jobTTL.Seconds()}))
		c.cancelled[got.MessageID] = true
	}
}

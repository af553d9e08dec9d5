package fault

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	// conversations is how many run at a time. It is above wakeLimit, so that they queue for places.
	conversations           = 6
	messagesPerConversation = 4
)

var scripts = []string{scriptAnswer, scriptAnswer, scriptAnswer, scriptAnswer, scriptFailOnce, scriptFail, scriptPause, scriptPause, scriptAbandon, scriptAwait}

// parseMessage reads a message's place in its conversation, and its script.
func parseMessage(text string) (place int, script string) {
	_, _ = fmt.Sscan(text, &place, &script) // a text that is neither fails the conversation's checks
	return place, script
}

// A conversation is an owner who sends some messages, and leaves them to woken workers.
type conversation struct {
	*client[struct{}]
	sent []message
	// cancelled has the ids of the messages whose job the owner has cancelled.
	cancelled map[string]bool
}

func conversationRound(rig *Rig, n uint64) error {
	r := newRound[struct{}](rig, n)
	r.site = rig.site.id
	if r.rand.IntN(2) == 0 {
		r.workspace = ""
	}
	c := conversation{client: r.client("owner"), cancelled: map[string]bool{}}
	c.createSession(owner, r.id)
	for place := range messagesPerConversation {
		text := fmt.Sprint(place, " ", scripts[r.rand.IntN(len(scripts))])
		req := r.sendTo(r.id, text)
		req.key = c.fresh()
		c.sent = append(c.sent, message{ID: c.prepare(req).QueuedID, Message: text})
	}

	err := c.attend()
	shifts := rig.site.log.of(r.id)
	if err == nil {
		err = checkOrder(shifts)
	}
	if err == nil {
		err = c.checkEndings(shifts)
	}
	if err != nil {
		return fmt.Errorf("%w; the workers had:%s", err, lines(shifts))
	}
	return nil
}

// attend resumes and cancels as the scripts need, until the session has nothing left to do.
func (c conversation) attend() error {
	// The limit is on the time with no progress, since faults may go on for long.
	for last, changed := "", time.Now(); !c.rig.t.Failed(); time.Sleep(100 * time.Millisecond) { // as a page polls
		session := c.prepare(c.as(owner, "/v1/sessions/"+c.id, nil))
		switch state := string(session.body); {
		case session.Queued == 0 && len(session.Active) == 0:
			return nil
		case state != last:
			last, changed = state, time.Now()
		case time.Since(changed) > patience:
			status := c.prepare(c.as(owner, "/v1/status", nil)).body
			return fmt.Errorf("the session was stranded for %s as %s, with the status %s", patience, state, status)
		}
		for _, id := range session.Active {
			c.attendRun("/v1/runs/" + id)
		}
	}
	return nil
}

func (c conversation) attendRun(path string) {
	got := c.prepare(c.as(owner, path, nil))
	awaits := slices.ContainsFunc(c.sent, func(m message) bool {
		_, script := parseMessage(m.Message)
		return m.ID == got.MessageID && script == scriptAwait
	})
	switch {
	case got.Pause.ID != "":
		resume := c.as(owner, path+"/resume", obj{"pause_id": got.Pause.ID})
		resume.key = c.fresh()
		c.prepare(resume)
	case awaits && got.Status == "running":
		c.prepare(c.as(owner, path+"/cancel", obj{"grace_seconds": jobTTL.Seconds()}))
		c.cancelled[got.MessageID] = true
	}
}

// checkOrder fails unless a session had one worker at a time, in the order of its messages
// and of their attempts.
func checkOrder(shifts []*shift) error {
	if together := overlap(shifts, 1); together != nil {
		return fmt.Errorf("%s and %s had workers at once", together[0].RunID, together[1].RunID)
	}
	for _, a := range shifts {
		for _, b := range shifts {
			first, _ := parseMessage(a.Message.Message)
			second, _ := parseMessage(b.Message.Message)
			order := cmp.Or(first-second, a.Message.Attempt-b.Message.Attempt)
			if (order > 0 && a.from.Before(b.asked)) || (order == 0) != (a.RunID == b.RunID) {
				return fmt.Errorf("%s and %s are out of order", a.RunID, b.RunID)
			}
		}
	}
	return nil
}

// checkEndings fails unless each message was answered once, was cancelled, or failed on
// its last attempt.
func (c conversation) checkEndings(shifts []*shift) error {
	endings, seen := map[string][]string{}, map[string]bool{}
	for _, s := range shifts {
		status := c.prepare(c.as(owner, "/v1/runs/"+s.RunID, nil)).Status
		if s.finished && status != "completed" {
			return fmt.Errorf("%s was completed, and is now %s", s.RunID, status)
		}
		if status == "completed" && !seen[s.RunID] {
			endings[s.Message.ID] = append(endings[s.Message.ID], "completed")
		}
		seen[s.RunID] = true
	}
	for _, m := range c.prepare(c.as(owner, "/v1/sessions/"+c.id+"/messages?state=failed", nil)).Messages {
		endings[m.ID] = append(endings[m.ID], "failed")
		if m.Attempt != maxAttempts {
			return fmt.Errorf("%q failed on attempt %d", m.Message, m.Attempt)
		}
	}
	for _, m := range c.sent {
		if c.cancelled[m.ID] && endings[m.ID] == nil {
			endings[m.ID] = []string{"cancelled"}
		}
		if len(endings[m.ID]) != 1 {
			return fmt.Errorf("%q has the endings %v, want one", m.Message, endings[m.ID])
		}
		c.rig.site.log.ended(endings[m.ID][0])
	}
	return nil
}

package fault

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An endedRun is a run of a conversation, as it is stored.
type endedRun struct {
	id, message, status string
	usage               usage
	events              []event
}

func (r endedRun) text() (text string) {
	for _, e := range r.events {
		if e.Type == "delta" {
			text += e.Message
		}
	}
	return text
}

// check judges a conversation that has nothing left to do, and whose stream has stopped.
func (c conversation) check(shifts []*shift, stream *follower) error {
	// The stream also has the runs whose take no worker heard of.
	ids := slices.Collect(maps.Keys(stream.events))
	for _, s := range shifts {
		ids = append(ids, s.RunID)
	}
	runs := map[string]endedRun{}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		got := c.get("/v1/runs/" + id)
		runs[id] = endedRun{id: id, message: got.MessageID, status: fmt.Sprint(got.Status), usage: got.Usage, events: c.allEvents(id)}
	}
	return errors.Join(
		checkOrder(shifts), checkJournals(shifts), c.checkEndings(shifts, runs), c.checkEffects(),
		c.checkStream(stream, runs), c.checkAnswers(runs), c.checkUsage(shifts, runs),
	)
}

func (c conversation) allEvents(run string) (events []event) {
	for cursor := ""; ; {
		page := c.get("/v1/runs/" + run + "/events?cursor=" + cursor)
		events = append(events, page.Events...)
		if !page.HasMore {
			return events
		}
		cursor = page.Cursor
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

// checkJournals fails if a take lacks a step that an earlier take of its message showed as begun or done.
func checkJournals(shifts []*shift) error {
	for _, earlier := range shifts {
		for _, later := range shifts {
			if later.Message.ID != earlier.Message.ID || !earlier.from.Before(later.asked) {
				continue
			}
			for _, s := range earlier.Steps {
				if s.Status != "failed" && later.step(s.Name) != s {
					return fmt.Errorf("%s had the step %+v, and then %s had %+v", earlier.RunID, s, later.RunID, later.step(s.Name))
				}
			}
		}
	}
	return nil
}

// checkEndings fails unless each message was answered once, met its budget, was
// cancelled, or failed on its last attempt.
func (c conversation) checkEndings(shifts []*shift, runs map[string]endedRun) error {
	for _, s := range shifts {
		if status := runs[s.RunID].status; s.finished && status != "completed" {
			return fmt.Errorf("%s was completed, and is now %s", s.RunID, status)
		}
	}
	endings := map[string][]string{}
	for _, r := range runs {
		if r.status == "completed" || r.status == "budget_exceeded" {
			endings[r.message] = append(endings[r.message], r.status)
		}
	}
	for _, m := range c.get("/v1/sessions/" + c.id + "/messages?state=failed").Messages {
		if m.Attempt != maxAttempts {
			return fmt.Errorf("%q failed on attempt %d", m.Message, m.Attempt)
		}
		endings[m.ID] = append(endings[m.ID], "failed")
	}
	for _, m := range c.sent {
		if c.cancelled[m.ID] && endings[m.ID] == nil {
			endings[m.ID] = []string{"cancelled"}
		}
		if len(endings[m.ID]) != 1 {
			return fmt.Errorf("%q has the endings %v, want one", m.Message, endings[m.ID])
		}
		c.rig.site.log.count("messages "+endings[m.ID][0], 1)
	}
	return nil
}

// checkEffects fails if an effect happened twice or after a cancel, or an approval was asked
// for again once it was answered.
func (c conversation) checkEffects() error {
	log := c.rig.site.log
	for _, m := range c.sent {
		effects, approvals := log.effectsOf(m.ID), len(c.approved[m.ID])
		if effects > 1 || approvals > 1 || (effects > 0 && c.cancelled[m.ID]) {
			return fmt.Errorf("%q had its effect %d times, and %d approvals", m.Message, effects, approvals)
		}
		log.count("effects that must not repeat", effects)
		log.count("approvals", approvals)
	}
	return nil
}

// checkStream fails unless the stream had each stored event once, in order.
func (c conversation) checkStream(stream *follower, runs map[string]endedRun) error {
	if stream.err != nil {
		return stream.err
	}
	for id, r := range runs {
		if !slices.Equal(stream.events[id], r.events) {
			return fmt.Errorf("%s has the events %q, and the stream had %q", id, r.events, stream.events[id])
		}
		c.rig.site.log.count("events in streams", len(r.events))
	}
	return nil
}

// checkAnswers fails if a run showed text that the model did not send, or completed without all of it.
func (c conversation) checkAnswers(runs map[string]endedRun) error {
	for _, m := range c.sent {
		if _, script := parseMessage(m.Message); !callsModel(script) {
			continue
		}
		for _, r := range runs {
			if r.message != m.ID {
				continue
			}
			shown, whole := r.text(), answerTo(m.ID)
			if !strings.HasPrefix(whole, shown) || (r.status == "completed" && shown != whole) {
				return fmt.Errorf("%s is %s, and showed %q of %q", r.id, r.status, shown, whole)
			}
		}
	}
	return nil
}

// checkUsage fails if a recorded model call is missing from its runs' usage or its owner's,
// if more was counted than the provider was asked for, or if a call passed a spent budget.
func (c conversation) checkUsage(shifts []*shift, runs map[string]endedRun) error {
	days := c.get("/v1/usage?days=2").Days
	pastMidnight := len(days) == 2 && days[1] != usage{} // which has renewed the budget
	var recorded, ofOwner usage
	calls := 0
	for _, m := range c.sent {
		_, script := parseMessage(m.Message)
		asked := c.rig.provider.callsFor(m.ID)
		if script == scriptBudget && asked > 0 && recorded.covers(reportedUsage) && !pastMidnight {
			return fmt.Errorf("%q reached the provider when its owner had used %+v", m.Message, recorded)
		}
		calls += asked
		if !slices.ContainsFunc(shifts, func(s *shift) bool { return s.Message.ID == m.ID && s.sawAnswer() }) {
			continue
		}
		var ofRuns usage
		for _, r := range runs {
			if r.message == m.ID {
				ofRuns = ofRuns.plus(r.usage)
			}
		}
		if !ofRuns.covers(reportedUsage) {
			return fmt.Errorf("%q has a recorded model call, and its runs' usage is %+v", m.Message, ofRuns)
		}
		recorded = recorded.plus(reportedUsage)
		c.rig.site.log.count("recorded model calls", 1)
	}
	for _, day := range days {
		ofOwner = ofOwner.plus(day)
	}
	if !ofOwner.covers(recorded) || ofOwner.Output > calls*reportedUsage.Output {
		return fmt.Errorf("the owner's usage is %+v after %d calls, of which the recorded ones used %+v", ofOwner, calls, recorded)
	}
	return nil
}

package chat_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

const token = "t"

// A session stands in for a layout: it keeps the runs and the waiting messages
// that the facts describe.
type session struct {
	chat.Change
	runs    map[string]*run.Run
	waiting []queue.Message
	held    []queue.Message
	outcome chat.Outcome
	// log has the facts by name. checkRules clears it before a case's last step.
	log []string
}

func newSession(id string) *session {
	state := &chat.State{SessionID: id, Saved: chat.Saved{Owner: "owner"}, MaxQueueBytes: 100}
	return &session{Change: chat.Change{State: state, Settings: chat.Settings{Retention: 24 * time.Hour}, Now: time.Unix(1e9, 0)}, runs: map[string]*run.Run{}}
}

// A step is one call. It returns the rule's refusal.
type step func(*session) error

func (s *session) do(call step) error {
	var overdue []*run.Run
	for _, b := range s.OverdueRuns(s.Now) {
		overdue = append(overdue, s.runs[b.ID])
	}
	s.ExpireDeadlines(overdue)
	s.save()
	err := call(s)
	s.save()
	return err
}

func (s *session) save() {
	for _, fact := range s.Facts {
		name := strings.TrimPrefix(fmt.Sprintf("%T", fact), "chat.")
		switch fact := fact.(type) {
		case chat.RunStarted:
			s.runs[fact.Run.ID] = fact.Run
		case chat.RunEnded:
			name += " " + string(fact.Run.Status)
		case chat.JobEnded:
			s.outcome = fact.Outcome
		case chat.MessageQueued:
			s.waiting = append(s.waiting, fact.Message)
		case chat.MessageWithdrawn:
			s.waiting = slices.DeleteFunc(s.waiting, func(m queue.Message) bool { return m.ID == fact.Message.ID })
		case chat.MessagesClaimed:
			s.held, s.waiting = fact.Messages, s.waiting[len(fact.Messages):]
		case chat.MessagesReturned:
			s.waiting = slices.Concat(queue.Returned(s.held), s.waiting)
		case chat.MessagesExpired:
			s.waiting = nil
		}
		s.log = append(s.log, name)
	}
	s.Facts = nil
}

func (s *session) busy(policy run.OnBusy) chat.Busy {
	busy := chat.Busy{Policy: policy}
	for _, b := range s.Active {
		busy.Active = append(busy.Active, s.runs[b.ID])
	}
	return busy
}

func start(id string, policy run.OnBusy) step {
	return func(s *session) error {
		_, err := s.Start(run.Start{ID: id, SessionID: s.SessionID, Owner: s.Owner, Token: token, TTLSeconds: 60}, "log", s.busy(policy))
		return err
	}
}

func bind(id string, policy run.OnBusy) step {
	return func(s *session) error {
		from := newSession(run.PendingPrefix + id)
		r, _ := from.Start(run.Start{ID: id, Owner: s.Owner, Token: token}, "log", chat.Busy{})
		bound, err := s.Bind(r, &from.Change, run.Start{ID: id, SessionID: s.SessionID}, s.busy(policy))
		if (bound != nil) != (len(from.Active) == 0) {
			return errors.New("the reservation is in both sessions, or in neither")
		}
		return err
	}
}

func send(text string) step {
	return func(s *session) error {
		_, err := s.Enqueue(queue.Message{ID: text, Text: text}, false)
		return err
	}
}

// claim takes one message. It is held for 30 seconds if the claim has an id.
func claim(claimID, runID string) step {
	return func(s *session) error {
		var status run.Status
		if runID != "" {
			status = s.runs[runID].Status
		}
		if s.MayClaim(status) {
			s.ClaimMessages(s.waiting[:1], queue.Claim{ID: claimID, RunID: runID, AckSeconds: 30})
		}
		return nil
	}
}

func finish(id string, status run.Status, ifDrained bool) step {
	return func(s *session) error {
		return s.Finish(s.runs[id], token, chat.Ending{Status: status, IfDrained: ifDrained})
	}
}

func cancel(id string) step {
	return func(s *session) error {
		s.Cancel(s.runs[id], nil)
		return nil
	}
}

func heartbeat(id, token string) step {
	return func(s *session) error { return s.Heartbeat(s.runs[id], token, run.Beat{}) }
}

func pass(d time.Duration) step {
	return func(s *session) error {
		s.Now = s.Now.Add(d)
		return nil
	}
}

func look(*session) error { return nil }

func expire(s *session) error {
	s.Expire(s.waiting)
	return nil
}

// A ruleCase applies when after given, and says what must come of it.
type ruleCase struct {
	given   []step
	when    step
	refusal error
	facts   []string
	// active and waiting list the runs' ids and the messages' texts afterwards.
	active, waiting string
}

func checkRules(t *testing.T, cases map[string]ruleCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newSession("s")
			for i, call := range c.given {
				if err := s.do(call); err != nil {
					t.Fatalf("step %d: %v", i, err)
				}
			}
			s.log = nil
			if err := s.do(c.when); !errors.Is(err, c.refusal) {
				t.Fatalf("got the error %v, want %v", err, c.refusal)
			}
			var active, waiting []string
			for _, b := range s.Active {
				active = append(active, b.ID)
			}
			for _, m := range s.waiting {
				waiting = append(waiting, m.Text)
			}
			if !slices.Equal(s.log, c.facts) || strings.Join(active, " ") != c.active || strings.Join(waiting, " ") != c.waiting {
				t.Errorf("the facts are %q, with %q active and %q waiting; want %q, %q and %q", s.log, active, waiting, c.facts, c.active, c.waiting)
			}
			if s.Waiting != queue.Measure(s.waiting...) {
				t.Errorf("the state counts %+v, and the facts leave %+v", s.Waiting, queue.Measure(s.waiting...))
			}
		})
	}
}

func TestStart(t *testing.T) {
	busy := []step{start("a", ""), send("m"), claim("c", "a")}
	checkRules(t, map[string]ruleCase{
		"an idle session takes any policy": {when: start("b", run.Reject), facts: []string{"RunStarted"}, active: "b"},
		"allow starts beside":              {given: busy, when: start("b", run.Allow), facts: []string{"RunStarted"}, active: "a b"},
		"reject refuses":                   {given: busy, when: start("b", run.Reject), refusal: run.ErrBusy, active: "a"},
		"enqueue starts nothing":           {given: busy, when: start("b", run.Enqueue), active: "a"},
		"interrupt returns what was held": {
			given: busy, when: start("b", run.Interrupt), facts: []string{"RunEnded interrupted", "MessagesReturned", "RunStarted"}, active: "b", waiting: "m",
		},
		"a binding joins":          {given: busy, when: bind("b", ""), facts: []string{"RunBound"}, active: "a b"},
		"a binding obeys reject":   {given: busy, when: bind("b", run.Reject), refusal: run.ErrBusy, active: "a"},
		"a binding obeys enqueue":  {given: busy, when: bind("b", run.Enqueue), active: "a"},
		"an ended run is not busy": {given: []step{start("a", ""), finish("a", run.Failed, false)}, when: start("b", run.Reject), facts: []string{"RunStarted"}, active: "b"},
	})
}

func TestMessages(t *testing.T) {
	withdraw := func(s *session) error {
		s.Withdraw(s.waiting[0])
		return nil
	}
	checkRules(t, map[string]ruleCase{
		"a message needs a run":   {when: send("m"), refusal: run.ErrNotFound},
		"an ended run will do":    {given: []step{start("a", ""), finish("a", run.Completed, true)}, when: send("m"), facts: []string{"MessageQueued"}, waiting: "m"},
		"held messages take room": {given: []step{start("a", ""), send(strings.Repeat("x", 100)), claim("c", "")}, when: send("m"), refusal: queue.ErrFull, active: "a"},
		"a withdrawal":            {given: []step{start("a", ""), send("1"), send("2")}, when: withdraw, facts: []string{"MessageWithdrawn"}, active: "a", waiting: "2"},
	})
}

func TestClaims(t *testing.T) {
	ack := func(id string, acked bool) step { return func(s *session) error { return s.Ack(id, acked) } }
	nack := func(id string, acked bool) step { return func(s *session) error { return s.Nack(id, acked) } }
	waiting := []step{start("a", ""), send("1"), send("2")}
	open := append(slices.Clone(waiting), claim("c", "a"))
	checkRules(t, map[string]ruleCase{
		"the oldest goes first":         {given: waiting, when: claim("", ""), facts: []string{"MessagesClaimed"}, active: "a", waiting: "2"},
		"an open claim keeps the order": {given: open, when: claim("", ""), active: "a", waiting: "2"},
		"a cancelling run gets nothing": {given: append(slices.Clone(waiting), cancel("a")), when: claim("", "a"), active: "a", waiting: "1 2"},
		"an ack":                        {given: open, when: ack("c", false), facts: []string{"ClaimAcked"}, active: "a", waiting: "2"},
		"a repeated ack":                {given: waiting, when: ack("c", true), active: "a", waiting: "1 2"},
		"an ack of another claim":       {given: open, when: ack("d", false), refusal: queue.ErrClaimExpired, active: "a", waiting: "2"},
		"a nack":                        {given: open, when: nack("c", false), facts: []string{"MessagesReturned"}, active: "a", waiting: "1 2"},
		"a nack after the ack":          {given: waiting, when: nack("c", true), refusal: queue.ErrClaimExpired, active: "a", waiting: "1 2"},
		"if_drained waits for an ack":   {given: []step{start("a", ""), send("1"), claim("c", "")}, when: finish("a", run.Completed, true), refusal: queue.ErrNotEmpty, active: "a"},
		"a finish returns its claim":    {given: open, when: finish("a", run.Failed, false), facts: []string{"RunEnded failed", "MessagesReturned"}, waiting: "1 2"},
	})
}

func TestDeadlines(t *testing.T) {
	then := func(more ...step) []step { return append([]step{start("a", ""), send("m"), claim("c", "a")}, more...) }
	checkRules(t, map[string]ruleCase{
		"nothing is due early":     {given: then(pass(29 * time.Second)), when: look, active: "a"},
		"a claim lapses":           {given: then(pass(30 * time.Second)), when: look, facts: []string{"MessagesReturned"}, active: "a", waiting: "m"},
		"a heartbeat renews both":  {given: then(pass(29*time.Second), heartbeat("a", token), pass(29*time.Second)), when: look, active: "a"},
		"a stranger renews none":   {given: then(), when: heartbeat("a", "other"), refusal: run.ErrTokenMismatch, active: "a"},
		"a silent run stalls":      {given: then(pass(time.Minute)), when: heartbeat("a", token), refusal: run.ErrFinished, facts: []string{"RunEnded stalled", "MessagesReturned"}, waiting: "m"},
		"a cancelling one is over": {given: then(cancel("a"), pass(time.Minute)), when: look, facts: []string{"RunEnded cancelled", "MessagesReturned"}, waiting: "m"},
	})
}

func TestRetention(t *testing.T) {
	ack := func(s *session) error { return s.Ack("c", false) }
	acked := []step{start("a", ""), send("1"), send("2"), claim("c", ""), ack, finish("a", run.Completed, false)}
	checkRules(t, map[string]ruleCase{
		"a receipt keeps the state": {given: acked, when: expire, facts: []string{"MessagesExpired"}},
		"until its hour is up":      {given: append(slices.Clone(acked), pass(61*time.Minute)), when: expire, facts: []string{"MessagesExpired", "SessionExpired"}},
	})
}

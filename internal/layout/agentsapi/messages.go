package agentsapi

import (
	"maps"
	"slices"

	"github.com/runctl/runctl/internal/layout/agentsapi/phpstate"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
)

// items returns the session's messages, of all owners, as PHP has them.
func (s *sessionStore) items() phpstate.Queue { return s.row().Queue(s.Ref.Session) }

func (s *sessionStore) owns(item *phpstate.Item) bool { return item.Owner == s.Ref.Owner }

// messages returns the owner's waiting messages.
func (s *sessionStore) messages() (messages []queue.Message) {
	for _, item := range s.items() {
		if s.owns(item) {
			messages = append(messages, s.Stored.Notes[item.Message.ID].Apply(item.Message))
		}
	}
	return messages
}

func (s *sessionStore) Waiting(limit int) ([]queue.Message, error) {
	messages := s.messages()
	return messages[:min(limit, len(messages))], nil
}

func (s *sessionStore) WaitingMessage(id string) (*queue.Message, error) {
	messages := s.messages()
	if i := slices.IndexFunc(messages, func(m queue.Message) bool { return m.ID == id }); i >= 0 {
		return &messages[i], nil
	}
	return nil, nil
}

func (s *sessionStore) NewMessageID() string { return record.NewID("queued_") }

// Expirable leaves out the messages that PHP queued, unless we manage PHP's too.
func (s *sessionStore) Expirable() ([]queue.Message, error) {
	return slices.DeleteFunc(s.messages(), func(m queue.Message) bool {
		return !s.layout.AdoptPHPRuns && !slices.Contains(s.Stored.Sent, m.ID)
	}), nil
}

func (s *sessionStore) Push(end head.End, messages ...queue.Message) error {
	var items phpstate.Queue
	for _, m := range messages {
		item, note := phpstate.NewItem(m, s.Ref.Owner)
		items = append(items, item)
		if !note.Empty() {
			if s.Stored.Notes == nil {
				s.Stored.Notes = map[string]head.Note{}
			}
			s.Stored.Notes[m.ID] = note
		}
	}
	if end == head.Front { // they have waited before
		return s.putItems(slices.Concat(items, s.items()))
	}
	for _, m := range messages {
		err := s.checkNew(map[string]string{"message": m.Text, "agent": m.Agent, "attachments": string(m.Attachments), "client_context": string(m.ClientContext)})
		if err != nil {
			return err
		}
		s.Stored.Sent = append(s.Stored.Sent, m.ID)
	}
	return s.putItems(slices.Concat(s.items(), items))
}

func (s *sessionStore) Remove(messages ...queue.Message) error {
	// Nothing keeps PHP's ids distinct, so each message takes one item.
	unwanted := make(map[string]int, len(messages))
	for _, m := range messages {
		unwanted[m.ID]++
	}
	var kept phpstate.Queue
	for _, item := range s.items() {
		if s.owns(item) && unwanted[item.Message.ID] > 0 {
			unwanted[item.Message.ID]--
		} else {
			kept = append(kept, item)
		}
	}
	return s.putItems(kept)
}

func (s *sessionStore) putItems(items phpstate.Queue) error {
	row := s.row().Clone()
	row.PutQueue(s.Ref.Session, items)
	return s.put(row)
}

// dropStaleNotes keeps the head from growing with messages that have left the
// queue, which PHP takes without telling us. An open claim's may yet come back.
func (s *sessionStore) dropStaleNotes() {
	stored, items, claim := s.Stored, s.items(), s.State().Claim
	if len(stored.Sent) <= len(items)+claim.Held.Count && len(stored.Notes) == 0 {
		return
	}
	waiting := make(map[string]bool, len(items))
	for _, item := range items {
		waiting[item.Message.ID] = true
	}
	maps.DeleteFunc(stored.Notes, func(id string, _ head.Note) bool { return !waiting[id] })
	if !claim.Open() {
		stored.Sent = slices.DeleteFunc(stored.Sent, func(id string) bool { return !waiting[id] })
	}
}

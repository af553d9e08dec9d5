// Package aisdk speaks the protocol of useChat, from the npm package ai: it reads the
// messages that the client posts, and turns a job's events into the chunks of a UI message
// stream. It does no I/O, and keeps nothing beyond one reply.
package aisdk

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Turn is what a client's messages ask for: a reply to the user's, or an approval's.
type Turn struct {
	// ID is the client's id of that message.
	ID string
	// QueuedID is the queued_message_id in its metadata, which a page sets on a message that it has loaded.
	QueuedID string
	// Text joins the text parts, and Files is a list of the file parts, or nil.
	Text  string
	Files jsontext.Value
	// Approval is nil for a user's message.
	Approval *Approval
}

// An Approval is the user's answer to a tool-approval-request.
type Approval struct {
	ID       string `json:"id,omitzero"`
	Approved *bool  `json:"approved"`
	Reason   string `json:"reason,omitzero"`
}

// Answer returns the approval as the answer to a pause.
func (a Approval) Answer() jsontext.Value {
	a.ID = ""
	answer, _ := json.Marshal(a) // it was decoded from JSON
	return answer
}

type message struct {
	ID       jsontext.Value   `json:"id"`
	Role     string           `json:"role"`
	Parts    []jsontext.Value `json:"parts"`
	Metadata jsontext.Value   `json:"metadata"`
}

type part struct {
	Type     string    `json:"type"`
	Text     string    `json:"text"`
	State    string    `json:"state"`
	Approval *Approval `json:"approval"`
}

// ReadTurn reads a list of messages. Its error completes a sentence about that list.
func ReadTurn(list jsontext.Value) (Turn, error) {
	var messages []message
	if len(list) == 0 || json.Unmarshal(list, &messages) != nil || len(messages) == 0 {
		return Turn{}, errors.New("must be a list of one or more {id, role, parts}")
	}
	for i, m := range slices.Backward(messages) {
		if m.Role != "user" && i < len(messages)-1 {
			continue
		}
		turn, err := m.turn()
		switch {
		case err != nil, turn.Approval != nil:
			return turn, err
		case m.Role != "user":
		case turn.ID == "":
			return turn, errors.New("has a last user message with no id")
		case strings.TrimSpace(turn.Text) == "" && turn.Files == nil:
			return turn, errors.New("has a last user message whose parts have no text and no file")
		default:
			return turn, nil
		}
	}
	return Turn{}, errors.New("has no user message, and no answered approval at its end")
}

func (m message) turn() (turn Turn, err error) {
	var texts []string
	var files []jsontext.Value
	for _, raw := range m.Parts {
		var p part
		err := json.Unmarshal(raw, &p)
		switch {
		case err != nil:
			return turn, errors.New("has a part whose type, text, state or approval has the wrong JSON type")
		case p.Type == "text":
			texts = append(texts, p.Text)
		case p.Type == "file":
			files = append(files, raw)
		case p.State == "approval-responded" && (p.Approval == nil || p.Approval.ID == "" || p.Approval.Approved == nil):
			return turn, errors.New("has an approval-responded part that lacks approval.id or approval.approved")
		case p.State == "approval-responded":
			turn.Approval = p.Approval
		}
	}
	turn.ID = textOf(m.ID)
	turn.QueuedID = fieldsOf(m.Metadata).text("queued_message_id")
	turn.Text = strings.Join(texts, "\n")
	if len(files) > 0 {
		turn.Files, err = json.Marshal(files)
	}
	return turn, err
}

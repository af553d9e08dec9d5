package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/runctl/runctl/internal/aisdk"
	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/stream"
)

const regenerate = "regenerate-message"

// postChat serves the AI SDK's useChat: it sends a message or answers an approval, and
// streams the reply.
func (a *API) postChat(r *request) (int, any, error) {
	r.in.require("messages")
	id := r.in.notPending(r.in.requiredID("id"))
	trigger := choice(r.in, "trigger", "submit-message", regenerate)
	messageID := r.in.text("messageId")
	turn, err := aisdk.ReadTurn(r.in.list("messages"))
	if err != nil {
		r.in.fail("messages", err.Error())
	}
	draft := control.Draft{Text: turn.Text, Attachments: turn.Files}
	if agent := r.in.values["agent"]; agent.Kind() == '"' {
		draft.Agent = scalar(agent)
	}
	if r.in.has("access_token") { // it must not reach a worker
		r.in.fail("access_token", "belongs in the Authorization header")
	}
	if len(r.in.values) > 0 {
		draft.ClientContext, _ = json.Marshal(r.in.values, json.Deterministic(true)) // they have been checked
		clear(r.in.values)
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if err := r.checkTokenSession(id); err != nil {
		return 0, nil, err
	}
	if turn.Approval == nil {
		req := stream.AskRequest{ClientID: turn.ID, Draft: draft, Again: trigger == regenerate, QueuedID: turn.QueuedID}
		reply, err := a.Streams.Ask(r.Context(), r.caller, id, req)
		if err != nil {
			return 0, nil, err
		}
		return 0, nil, a.streamReply(r, reply, aisdk.NewReply(reply.MessageID, reply.Past))
	}
	answer := run.Answer{PauseID: turn.Approval.ID, Value: turn.Approval.Answer()}
	if err := r.principal.Authorize(auth.Resume); err != nil {
		return 0, nil, err
	}
	if err := checkPauseSize("the approval", answer.Value); err != nil {
		return 0, nil, err
	}
	reply, err := a.Streams.Answer(r.Context(), r.caller, id, answer)
	if err != nil {
		return 0, nil, err
	}
	return 0, nil, a.streamReply(r, reply, aisdk.ContinueReply(reply.MessageID, cmp.Or(messageID, turn.ID), answer.PauseID))
}

func (a *API) resumeChat(r *request) (int, any, error) {
	r.in.take("access_token")
	id := r.sessionID()
	messageID := r.in.id("message_id")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	var reply stream.Reply
	var err error
	if messageID == "" {
		reply, err = a.Streams.CurrentReply(r.Context(), r.caller, id)
	} else {
		reply, err = a.Streams.ReplyTo(r.Context(), r.caller, id, messageID)
	}
	if err != nil || reply.MessageID == "" {
		return http.StatusNoContent, nil, err
	}
	return 0, nil, a.streamReply(r, reply, aisdk.NewReply(reply.MessageID, reply.Past))
}

// streamReply always ends the stream with a chunk that says how, and [DONE].
func (a *API) streamReply(r *request, reply stream.Reply, translation *aisdk.Reply) error {
	r.response.Header().Set("X-Vercel-Ai-Ui-Message-Stream", "v1")
	s := &replyStream{eventStream: eventStream{request: r}, messageID: reply.MessageID, translation: translation}
	return r.stream(func(ctx context.Context) error {
		err := s.sendChunks(translation.Take())
		if err == nil {
			err = a.Streams.FollowReply(ctx, reply, s)
		}
		if errors.Is(err, errStreamOver) {
			return nil
		}
		cutErr := s.sendChunks([]aisdk.Chunk{aisdk.Cut}, true)
		if err != nil {
			return err
		}
		return cutErr
	})
}

type replyStream struct {
	eventStream
	messageID   string
	translation *aisdk.Reply
}

func (s *replyStream) Send(page stream.SessionPage) error {
	for _, e := range page.Events {
		e.Metadata = s.visibleMetadata(e.Event)
		s.translation.Add(e.Run, e.Event)
	}
	if page.Final || (!page.More && page.Summary != nil && !page.Summary.Holds(s.messageID)) {
		s.translation.Gone(!page.Final && page.Summary.HasFailed(s.messageID))
	}
	return s.sendChunks(s.translation.Take())
}

// sendChunks fails with errStreamOver once it has sent the last.
func (s *replyStream) sendChunks(chunks []aisdk.Chunk, last bool) error {
	var f frames
	for _, chunk := range chunks {
		f.add("", chunk)
	}
	if !last {
		return s.send(&f)
	}
	f.WriteString("data: [DONE]\n\n")
	if err := s.send(&f); err != nil {
		return err
	}
	return errStreamOver
}

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/runctl/runctl/internal/model/modeltest"
)

const (
	// answerSeconds and modelPace are those of the usual answer.
	answerSeconds = 15
	modelPace     = 30
	tokenBytes    = 5
)

// A model is a provider on loopback. It is in this process, so it and the readers have one clock.
type model struct {
	origin  string
	answers sync.Map // by prompt
}

func (l *lab) startModel() *model {
	m, provider := new(model), new(modeltest.Provider)
	provider.Answer(m.reply)
	server := httptest.NewServer(provider)
	l.atEnd(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.origin = server.URL
	return m
}

// flag lets a replica call the model.
func (m *model) flag() string { return "--model-origin=" + m.origin }
func (m *model) url() string  { return m.origin + "/v1/chat/completions" }

// An answer is what the model will say to one prompt.
type answer struct {
	prompt string
	tokens []string
	pace   time.Duration
	// sent has the time at which each token left the model.
	sent chan time.Time
	// ended is closed with the last token.
	ended chan struct{}
}

// expect prepares an answer of so many tokens, each of which is its own number.
func (m *model) expect(tokens, perSecond int) *answer {
	a := &answer{
		prompt: strconv.FormatInt(serial.Add(1), 10) + filler, pace: time.Second / time.Duration(perSecond),
		sent: make(chan time.Time, tokens), ended: make(chan struct{}),
	}
	for n := range tokens {
		a.tokens = append(a.tokens, fmt.Sprintf("%0*d ", tokenBytes-1, n))
	}
	m.answers.Store(a.prompt, a)
	return a
}

func (m *model) reply(req modeltest.Request) modeltest.Reply {
	var body struct{ Messages []struct{ Content string } }
	if err := json.Unmarshal([]byte(req.Body), &body); err != nil || len(body.Messages) == 0 {
		return modeltest.Refuse(400, "the request has no message")
	}
	expected, ok := m.answers.LoadAndDelete(body.Messages[0].Content)
	if !ok {
		return modeltest.Refuse(400, "the prompt is unknown, or was sent twice")
	}
	a := expected.(*answer)
	return modeltest.Reply{
		Text: a.tokens, Pace: a.pace, Usage: modeltest.Usage{Input: 30, Output: len(a.tokens)},
		Rewrite: func(token string) string {
			a.sent <- time.Now()
			if token == a.tokens[len(a.tokens)-1] {
				close(a.ended)
			}
			return token
		},
	}
}

// A reading is when an answer reached its reader.
type reading struct {
	first, last time.Time
	delays      timer // of each token, from the model to the reader
}

// read follows a stream until a run ends. It fails unless the run completes with the whole answer, in order.
func (a *answer) read(lines *bufio.Scanner) (got reading, _ error) {
	whole, length := strings.Join(a.tokens, ""), 0
	for lines.Scan() {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !isData {
			continue
		}
		now := time.Now()
		var event struct {
			Type, Message string
			Metadata      struct{ Status string }
		}
		if err := json.Unmarshal(data, &event); err != nil {
			return got, err
		}
		switch event.Type {
		case "delta":
			if !strings.HasPrefix(whole[length:], event.Message) {
				return got, fmt.Errorf("%q arrived after %d bytes of the answer", event.Message, length)
			}
			if length == 0 {
				got.first = now
			}
			length += len(event.Message)
			got.last = now
			for len(got.delays) < length/tokenBytes {
				got.delays = append(got.delays, now.Sub(<-a.sent))
			}
		case "run_finished":
			if length < len(whole) || event.Metadata.Status != "completed" {
				return got, fmt.Errorf("after %d of %d bytes, the run ended with %s", length, len(whole), data)
			}
			return got, nil
		}
	}
	return got, errors.Join(errors.New("a stream ended before its run"), lines.Err())
}

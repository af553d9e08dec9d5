package fault

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runctl/runctl/internal/model/modeltest"
)

// reportedUsage is what the provider says of each whole reply. It is far above the estimate for a cut one.
var reportedUsage = usage{Input: 1000, Output: 500}

// A provider is the model that conversations call.
type provider struct {
	*modeltest.Provider
	// spoil, if set, changes the replies.
	spoil atomic.Pointer[func(modeltest.Request, *modeltest.Reply)]

	mu    sync.Mutex
	calls map[string]int // by prompt
}

func (r *Rig) startProvider() *provider {
	p := &provider{Provider: modeltest.New(r.t), calls: map[string]int{}}
	p.Answer(p.reply)
	return p
}

// quickPrompt is answered at once, and no fault of the provider touches it.
const quickPrompt = "at once"

// workerWaits ends the URL of a call whose worker has kept its job.
const workerWaits = "?worker=waits"

// promptOf returns the body of a model call.
func promptOf(text string) obj { return obj{"messages": []obj{{"role": "user", "content": text}}} }

// answerTo returns the text of the whole reply to a prompt, which is a message's id.
func answerTo(prompt string) string { return "This is the answer to " + prompt }

func (p *provider) reply(req modeltest.Request) modeltest.Reply {
	var body struct{ Messages [1]struct{ Content string } }
	if err := json.Unmarshal([]byte(req.Body), &body); err != nil {
		return modeltest.Refuse(http.StatusBadRequest, err.Error())
	}
	prompt := body.Messages[0].Content
	if prompt == quickPrompt {
		return modeltest.Reply{Text: []string{"done"}, Usage: modeltest.Usage(reportedUsage)}
	}
	p.mu.Lock()
	p.calls[prompt]++
	p.mu.Unlock()

	reply := modeltest.Reply{Text: strings.SplitAfter(answerTo(prompt), " "), Pace: 30 * time.Millisecond, Usage: modeltest.Usage(reportedUsage)}
	if spoil := p.spoil.Load(); spoil != nil {
		(*spoil)(req, &reply)
	}
	return reply
}

func (p *provider) callsFor(prompt string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls[prompt]
}

func modelFaults() []Fault {
	return []Fault{
		{Name: "provider refuses", Inject: func(r *Rig) {
			// It refuses as often as runctl tries one call.
			r.spoilReplies(3, func(reply *modeltest.Reply) { *reply = modeltest.Refuse(http.StatusServiceUnavailable, "overloaded") })
		}},
		{Name: "provider hangs", Inject: hangProvider},
		{Name: "provider's reply cut", Inject: func(r *Rig) {
			r.spoilReplies(1, func(reply *modeltest.Reply) { reply.Text, reply.Cut = reply.Text[:2], true })
		}},
		{Name: "kill -9 of a replica in a model call", Inject: killCaller},
	}
}

func hangAfterText(reply *modeltest.Reply) { reply.Gate, reply.GateAfter = modeltest.NewGate(), 2 }

// hangProvider lasts until a replica has given up a call for which no worker waits. Only the
// limit on a provider's silence can end that.
func hangProvider(r *Rig) {
	var hung atomic.Pointer[modeltest.Gate]
	spoil := func(req modeltest.Request, reply *modeltest.Reply) {
		hangAfterText(reply)
		if !strings.HasSuffix(req.URL, workerWaits) {
			hung.Store(reply.Gate)
		}
	}
	r.provider.spoil.Store(&spoil)
	r.await("a model call", func() bool { return hung.Load() != nil })
	r.provider.spoil.Store(nil)
	hung.Load().Abandoned(r.t)
}

// spoilReplies changes the provider's next replies, and returns when so many calls have come.
func (r *Rig) spoilReplies(count int64, change func(*modeltest.Reply)) {
	var arrived atomic.Int64
	spoil := func(_ modeltest.Request, reply *modeltest.Reply) {
		if arrived.Add(1) <= count {
			change(reply)
		}
	}
	r.provider.spoil.Store(&spoil)
	defer r.provider.spoil.Store(nil)
	r.await("a model call", func() bool { return arrived.Load() >= count })
}

// killCaller kills a replica that has accepted a model call, whose reply cannot end.
func killCaller(r *Rig) {
	var hung atomic.Bool
	spoil := func(_ modeltest.Request, reply *modeltest.Reply) {
		hangAfterText(reply)
		hung.Store(true)
	}
	r.provider.spoil.Store(&spoil)
	var caller atomic.Pointer[replica]
	note := func(rep *replica) { caller.Store(rep) }
	r.site.onModelCall.Store(&note)
	r.await("a model call", func() bool { return caller.Load() != nil && hung.Load() })
	r.provider.spoil.Store(nil)
	r.site.onModelCall.Store(nil)
	caller.Load().restart(r.t)
}

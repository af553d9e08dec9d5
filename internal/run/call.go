package run

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// HandoverTTLSeconds is how long a job that was handed over outlives the replica that has it.
	HandoverTTLSeconds = 12
	// maxHandovers is how many a job remembers.
	maxHandovers = 8
)

// A Call is a model call that has begun, and whose end has not been stored. It stays
// after its run has ended, until its tokens have been counted. Its JSON form is stored.
type Call struct {
	// ID also names it as a [Writer].
	ID string `json:"id"`
	// Step names the step that its reply is recorded as.
	Step    string         `json:"step"`
	Unknown jsontext.Value `json:",embed"`
}

// Call returns the call with that id, or nil.
func (r *Run) Call(id string) *Call {
	if r.Job == nil {
		return nil
	}
	i := slices.IndexFunc(r.Job.Calls, func(c Call) bool { return c.ID == id })
	if i < 0 {
		return nil
	}
	return &r.Job.Calls[i]
}

// AddCall notes a call, and counts the estimate of its input.
func (r *Run) AddCall(call Call, estimate int64) {
	r.Job.Calls = append(r.Job.Calls, call)
	r.Usage.InputTokens += estimate
}

// RemoveCall forgets a call, and adds what its estimate lacked to the usage.
func (r *Run) RemoveCall(id string, correction Usage) {
	r.Job.Calls = slices.DeleteFunc(r.Job.Calls, func(c Call) bool { return c.ID == id })
	// It must not take the place of the worker's own writer.
	r.Writers = slices.DeleteFunc(slices.Clone(r.Writers), func(w Writer) bool { return w.Writer == id })
	r.Usage = r.Usage.Plus(correction)
}

// HandOver makes a replica the job's worker, with that token and a short TTL. The last
// worker's token is then void. receipt names the request that asked for it.
func (r *Run) HandOver(now time.Time, token, receipt string) {
	earlier := r.Job.Handovers[max(len(r.Job.Handovers)-maxHandovers+1, 0):]
	r.Job.Handovers = append(slices.Clip(earlier), receipt)
	r.Job.HandedOver, r.Job.Attachment = true, ""
	r.Token, r.TTLSeconds, r.Writers = token, HandoverTTLSeconds, nil
	r.renew(now, 0)
}

// WasHandedOver reports whether the request that receipt names has been carried out.
func (r *Run) WasHandedOver(receipt string) bool {
	return r.Job != nil && slices.Contains(r.Job.Handovers, receipt)
}

// HandBack ends a handover at a step. The run stays running, and waits for a take.
func (r *Run) HandBack(now time.Time, step string, pausedFor time.Duration) {
	r.Token, r.Job.Continues = "", step
	r.renew(now, pausedFor)
}

// HandedOver reports whether the job is between two workers, for a model call.
func (r *Run) HandedOver() bool { return r.Job != nil && r.Job.HandedOver }

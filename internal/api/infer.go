package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/runctl/runctl/internal/infer"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/usage"
)

const (
	inferRoute   = "/v1/runs/{run_id}/infer"
	maxInferBody = 8 << 20

	maxBudget                      = 1 << 53
	defaultUsageDays, maxUsageDays = 7, 366
)

func (a *API) infer(r *request) (int, any, error) {
	id := r.pathID("run_id")
	r.in.require("url", "body")
	req := infer.Request{
		Token:     r.in.requiredID("claim_token"),
		Step:      r.in.requiredID("step"),
		URL:       r.in.text("url"),
		Headers:   r.in.headers(),
		Body:      r.in.anyJSON("body"),
		Show:      r.in.booleanOr("show", true),
		Reasoning: r.in.boolean("reasoning"),
		Budget:    r.in.budget(),
	}
	wait := r.in.boolean("wait")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if wait {
		return 0, nil, a.awaitCall(r, id, req)
	}
	return http.StatusAccepted, struct {
		RunID string `json:"run_id"`
		Step  string `json:"step"`
	}{RunID: id, Step: req.Step}, a.Infer.HandOver(r.Context(), r.caller, id, req)
}

// awaitCall answers 200 once the call has begun, and sends its step when it has ended.
func (a *API) awaitCall(r *request, runID string, req infer.Request) error {
	call, err := a.Infer.Begin(r.Context(), r.caller, runID, req)
	if err != nil {
		return err
	}
	r.usage.ReleaseBytes() // package infer counts the request from here on
	var recorded jobs.Recorded
	r.holdOpen("application/json", func(ctx context.Context) { recorded = call.Complete(ctx) })
	encoded, err := encode(viewRecorded(recorded))
	if err != nil {
		return err
	}
	_ = eventStream{request: r}.write(encoded) // a worker who has gone finds the step in its journal
	return nil
}

// waitsForModel reports whether the call will wait for one, without taking the field.
func (r *request) waitsForModel() bool {
	return r.Pattern == inferRoute && isTrue(r.in.peek("wait"))
}

// nested returns the fields of an object, for which the caller must keep what done returns.
func (f *fields) nested(name string) *fields {
	in, _ := objectFields(f.object(name))
	in.prefix = name + "."
	return in
}

func (f *fields) headers() map[string]string {
	in, headers := f.nested("headers"), map[string]string{}
	for name := range in.values {
		if value := in.optionalText(name); value != nil {
			headers[name] = *value
		}
	}
	if in.done() != nil { // its words have the name, which may be a whole line with a key
		f.fail("headers", "must have a string for each name")
	}
	return headers
}

func (f *fields) budget() usage.Budget {
	in := f.nested("budget")
	limit := func(name string) *int64 {
		given := in.given(name)
		tokens := int64(in.integer(name, 0, maxBudget))
		if !given {
			return nil
		}
		return &tokens
	}
	budget := usage.Budget{Owner: limit("owner"), Site: limit("site")}
	f.keep(in.done())
	return budget
}

type usageDayView struct {
	Day          string `json:"day"`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
	Calls        int64  `json:"calls"`
}

func viewUsageDay(row usage.Row) usageDayView {
	return usageDayView{Day: row.Day.Format(time.DateOnly), InputTokens: row.Input, OutputTokens: row.Output, Calls: row.Calls}
}

func (a *API) getUsage(r *request) (int, any, error) {
	count := cmp.Or(r.in.integer("days", 1, maxUsageDays), defaultUsageDays)
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	days, err := a.Infer.Usage(r.Context(), r.caller, count)
	return http.StatusOK, struct {
		Days []usageDayView `json:"days"`
	}{Days: viewAll(days, viewUsageDay)}, err
}

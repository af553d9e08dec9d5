package infer_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/api/apitest"
)

// endless streams a frame until its caller hangs up.
func endless(frame string) modeltest.Reply {
	return modeltest.Reply{Handler: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for r.Context().Err() == nil {
			io.WriteString(w, frame) //nolint:errcheck // the context tells
		}
	}}
}

func TestAProviderThatMisbehavesEndsInAClearError(t *testing.T) {
	long := strings.Repeat("x", 8<<10)
	for name, c := range map[string]struct {
		reply        modeltest.Reply
		calls        int
		retryable    bool
		result, says string
	}{
		"busy":             {modeltest.Refuse(503, "try later"), 3, true, "refused", "try later"},
		"out of quota":     {modeltest.Reply{Status: 429, Error: "pay up", Code: "insufficient_quota"}, 1, false, "refused", "pay up"},
		"fails after text": {modeltest.Reply{Text: []string{"Hel"}, Error: "broken"}, 1, true, "refused", "broken"},
		"cut":              {modeltest.Reply{Text: []string{"Hel"}, Cut: true}, 1, true, "cut", "cut off"},
		"endless text":     {endless(`data: {"choices":[{"delta":{"content":"` + long + `"}}]}` + "\n\n"), 1, false, "too_large", "large"},
		"an endless line":  {endless(long), 1, false, "too_large", "large"},
		"no JSON":          {endless("data: <html>\n\n"), 1, false, "malformed", "JSON"},
		"a web page":       {modeltest.Reply{Handler: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }}, 1, false, "malformed", "text/html"},
	} {
		t.Run(name, func(t *testing.T) {
			f := onSQLite(t)
			f.provider.Answer(func(modeltest.Request) modeltest.Reply { return c.reply })
			f.infer(f.job(), "answer").Want(202)
			next := f.next()
			next.Has("attempt", 1).Has("steps.0.status", "failed").Has("steps.0.retryable", c.retryable)
			if text, calls := next.Text("steps.0.error"), len(f.provider.Requests()); !strings.Contains(text, c.says) || calls != c.calls {
				t.Errorf("after %d calls the error is %q, want %d and %q", calls, text, c.calls, c.says)
			}
			awaitResult(f.B, c.result, 1)
		})
	}
}

// This takes the shortest TTL of real time.
func TestASilentProviderFailsAfterTheJobsTTL(t *testing.T) {
	f := onSQLite(t)
	apitest.Submit(f.A, "s", "hello")
	gate := modeltest.NewGate()
	f.provider.Script(modeltest.Reply{Text: []string{"Hi"}, Gate: gate})
	job := apitest.Take(f.ReplicaB.Client, obj{"ttl_seconds": 1})
	f.Env.Advance(-time.Minute) // so that the worker is in time on any machine
	f.infer(job, "answer").Want(202)
	f.next().Has("steps.0.retryable", true).Has("steps.0.error", "the provider sent nothing for 1s, the job's ttl_seconds")
	awaitResult(f.B, "timeout", 1)
}

func TestNoOtherOriginIsReached(t *testing.T) {
	f := onSQLite(t)
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other origin was reached") }))
	defer other.Close()
	const path = "/v1/chat/completions"
	job := f.job()
	for _, origin := range []string{other.URL, f.provider.Origin + "@" + other.Listener.Addr().String()} {
		if detail := f.infer(job, "answer", obj{"url": origin + path}).Refused(403, "origin_forbidden").Text("detail"); !strings.Contains(detail, "--model-origin") {
			t.Errorf("the refusal is %q", detail)
		}
	}
	for _, status := range []int{301, 302, 307, 308} {
		f.provider.Script(modeltest.Reply{Handler: http.RedirectHandler(other.URL+path, status).ServeHTTP})
		f.infer(job, fmt.Sprint(status), wait, obj{"headers": obj{"Host": other.Listener.Addr().String()}}).
			Has("status", "failed").Has("retryable", false).Has("result.status", status)
	}
	if origins := f.ReplicaA.Get("/v1/status").Texts("model_origins"); len(origins) != 5 || !slices.Contains(origins, f.provider.Origin) {
		t.Errorf("the status lists %v", origins)
	}
}

// allRows returns the names and values of all rows.
func allRows(t *testing.T, env *servertest.Env) string {
	t.Helper()
	var rows []string
	if err := env.DB.Select(&rows, "SELECT CONCAT(option_name, option_value) FROM wp_options"); err != nil {
		t.Fatal(err)
	}
	return strings.Join(rows, "\n")
}

func TestTheKeyAndThePromptAreKeptNowhere(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		const query = "?key=" + providerKey + "-in-the-query"
		secretURL := obj{"url": f.provider.ChatURL() + query}
		dropped := modeltest.Reply{Handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }}
		f.provider.Script(
			modeltest.Say("Hi"),
			modeltest.Refuse(401, "bad key "+providerKey+" at "+query),
			modeltest.Reply{Text: []string{"Hi"}, Error: "bad key " + providerKey},
			modeltest.Reply{Handler: http.RedirectHandler("/elsewhere"+query, http.StatusFound).ServeHTTP},
			dropped, dropped, dropped,
		)
		job := f.job()
		var seen []string
		see := func(reply *servertest.Reply) { seen = append(seen, string(reply.Body)) }
		for i := range 5 {
			see(f.infer(job, fmt.Sprint(i), wait, secretURL).Want(200))
		}
		for _, wrong := range []obj{
			{"url": f.provider.Origin + "/other" + query}, {"url": "http://127.0.0.1:1/v1/responses" + query}, {"url": ":" + query},
			{"headers": obj{"Authorization: " + providerKey: ""}}, {"headers": obj{"A": providerKey + "\x00"}}, {"body": prompt},
			{"headers": obj{"Authorization: " + providerKey: true}},
		} {
			see(f.infer(job, "refused", wrong))
		}
		f.hold()
		f.infer(job, "under way", secretURL).Want(202)
		f.awaitText(job, "HiHiHel")
		see(f.B.Get("/metrics"))
		see(f.A.Get("/v1/sessions"))
		seen = append(seen, allRows(t, f.Env), f.ReplicaB.Log())
		for _, text := range seen {
			if strings.Contains(text, providerKey) || strings.Contains(text, prompt) {
				t.Errorf("a secret is in %s", text)
			}
		}
		if failures := strings.Count(f.ReplicaB.Log(), "model call failed"); failures != 4 {
			t.Errorf("%d failures were logged", failures)
		}
		if events := f.Browser(f.Token("s")).Get(job.Path + "/events").Want(200).Body; strings.Contains(string(events), "bad key") {
			t.Errorf("a browser sees the provider's error in %s", events)
		}
	})
}

func TestAReplyOf500TokensLeavesAtMost16Rows(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		reply := modeltest.Say(strings.Repeat("word ", 500))
		reply.Pace = 2 * time.Millisecond // so that it takes several appends
		f.provider.Script(reply)
		before := strings.Count(allRows(t, f.Env), "\n")
		job := f.job()
		f.infer(job, "answer").Want(202)
		f.next().End("completed")
		f.awaitText(job, strings.Join(reply.Text, ""))
		if rows := strings.Count(allRows(t, f.Env), "\n") - before; rows > 16 {
			t.Errorf("it has left %d rows", rows)
		}
		if events := len(f.A.Get(job.Path + "/events?limit=1000").Texts("events.*.type")); events > 400 {
			t.Errorf("its text was not joined: the run has %d events", events)
		}
	})
}

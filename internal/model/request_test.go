package model_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/model"
)

func TestThePathNamesTheFormat(t *testing.T) {
	for path, want := range map[string]*model.Format{
		"/api/v1/chat/completions":               model.ChatCompletions,
		"/v1/responses":                          model.Responses,
		"/v1/messages":                           model.Anthropic,
		"/v1beta/models/m:generateContent":       model.Gemini,
		"/v1/messages/count_tokens":              nil,
		"/v1/embeddings":                         nil,
		"/v1beta/models/m:streamGenerateContent": nil,
	} {
		if got := model.FormatOf(path); got != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}

func TestARequestIsMadeToStream(t *testing.T) {
	for _, c := range []struct{ url, body, wantURL, wantBody string }{
		{
			url: "/chat/completions?v=1", body: `{"z":1.10,"stream":false,"a":{ },"stream_options":{"x":1,"include_usage":false}}`,
			wantURL: "/chat/completions?v=1", wantBody: `{"z":1.10,"a":{ },"stream_options":{"x":1,"include_usage":true},"stream":true}`,
		},
		{url: "/responses", body: ` {} `, wantURL: "/responses", wantBody: `{"stream":true}`},
		{url: "/messages", body: `{"str\u0065am":true,"s":"\u00e9\/"}`, wantURL: "/messages", wantBody: `{"s":"\u00e9\/","stream":true}`},
		{url: "/a%2Fb:generateContent?key=k%20&alt=json", body: `{"a":[]}`, wantURL: "/a%2Fb:streamGenerateContent?key=k%20&alt=sse", wantBody: `{"a":[]}`},
		{url: "/m%3AgenerateContent", body: `{}`, wantURL: "/m:streamGenerateContent?alt=sse", wantBody: `{}`},
	} {
		u, err := url.Parse(c.url)
		if err != nil {
			t.Fatal(err)
		}
		format := model.FormatOf(u.Path)
		gotURL := format.StreamURL(*u)
		body, err := format.StreamBody([]byte(c.body))
		if err != nil || gotURL.String() != c.wantURL || string(body) != c.wantBody {
			t.Errorf("%s: got %s, %s, %v", c.url, &gotURL, body, err)
		}
		if _, err := format.StreamBody([]byte(`[]`)); err == nil {
			t.Errorf("%s takes an array for a body", format.Name)
		}
	}
}

func TestInputIsEstimated(t *testing.T) {
	file := strings.Repeat("QUJD", 10_000)
	for body, files := range map[string]int64{
		`{"image_url":{"url":"data:image\/png;base64,FILE"}}`:         1,
		`[{"image_url":"data:;base64,FILE"},{"file_data":"FILE"}]`:    2,
		`[{"source":{"data":"FILE"}},{"inlineData":{"data":"FILE"}}]`: 2,
		`{"content":"data:image/png;base64,FILE"}`:                    0,
		`{"source":{"data":"a plain text FILE"}}`:                     0,
		`{"result":{"data":"FILE"}}`:                                  0,
	} {
		want := files * 2000
		if files == 0 {
			want = int64(len(file) / 4)
		}
		if got := model.EstimateInput([]byte(strings.ReplaceAll(body, "FILE", file))); got < want || got > want+20 {
			t.Errorf("%s: got %d, want about %d", body, got, want)
		}
	}
}

func TestRefusalsAreRead(t *testing.T) {
	type facts struct {
		message string
		quota   bool
		after   time.Duration
	}
	for body, want := range map[string]facts{
		`{"error":{"message":"Pay","code":"insufficient_quota"}}`:           {message: "Pay", quota: true},
		`[{"error":{"message":"Slow","details":[{"retryDelay":"37.5s"}]}}]`: {message: "Slow", after: 37500 * time.Millisecond},
		`{"error":"no such model"}`:                                         {message: "no such model"},
		`{"detail":"Not Found"}`:                                            {message: "Not Found"},
		"Bad \xff gateway\n":                                                {message: "Bad � gateway"},
	} {
		refusal := model.ParseError([]byte(body))
		if got := (facts{message: refusal.Message, quota: refusal.QuotaSpent, after: refusal.RetryAfter}); got != want {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

package model_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/runctl/runctl/internal/model"
	"github.com/runctl/runctl/internal/testdb"
)

// The npm package @copilotkit/aimock is someone else's reading of the formats. It cuts text
// into pieces of three UTF-16 units, and so sends emoji as half surrogates.
func TestAStreamMeansWhatThePlainReplyMeans(t *testing.T) {
	origin := startAimock(t)
	for path, request := range map[string]string{
		"/v1/chat/completions": `{"model":"deepseek-reasoner","messages":[{"role":"user","content":%q}]}`,
		"/v1/responses":        `{"model":"gpt-5","input":[{"role":"user","content":%q}]}`,
		"/v1/messages":         `{"model":"claude-sonnet-4-5","max_tokens":99,"messages":[{"role":"user","content":%q}]}`,

		"/v1beta/models/gemini-2.5-pro:generateContent": `{"contents":[{"role":"user","parts":[{"text":%q}]}]}`,
	} {
		format := model.FormatOf(path)
		for _, prompt := range []string{"text", "reasoning", "tools", "both"} {
			t.Run(format.Name+"/"+prompt, func(t *testing.T) {
				plainURL, plainBody := *origin.JoinPath(path), fmt.Appendf(nil, request, prompt)
				streamBody, err := format.StreamBody(plainBody)
				if err != nil {
					t.Fatal(err)
				}
				plain := post(t, format.ReadWhole, plainURL, plainBody)
				streamed := post(t, format.ReadStream, format.StreamURL(plainURL), streamBody)
				got, want := checkReply(t, "", streamed), checkReply(t, "", plain)
				if got != want || streamed.usage != plain.usage || want.text+want.tools == "" {
					t.Errorf("streamed %+v\nplain    %+v", streamed, plain)
				}
			})
		}
	}
}

func post(t *testing.T, run reader, u url.URL, body []byte) outcome {
	t.Helper()
	response, err := http.Post(u.String(), "application/json", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	got := read(t, run, response.Body)
	if got.reply == "" {
		t.Fatalf("%s: %+v", response.Status, got)
	}
	return got
}

func startAimock(t *testing.T) *url.URL {
	node := testdb.Node(t)
	script := filepath.Join(testdb.Root(), "node_modules/@copilotkit/aimock/dist/cli.js")
	cmd := exec.CommandContext(t.Context(), node, script, "--host=127.0.0.1", "--port=0", "--chunk-size=3", "--fixtures=testdata/aimock.json")
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	listening := regexp.MustCompile(`listening on http://(\S+)`)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			return &url.URL{Scheme: "http", Host: match[1]}
		}
	}
	t.Fatal("aimock did not start")
	return nil
}

package browser_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// TestManualsSnippetsWork runs the page's code as it is written, but for the server's address.
func TestManualsSnippetsWork(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(testdb.Root(), "docs/browsers.md"))
	if err != nil {
		t.Fatal(err)
	}
	s := startSite(t)
	blocks := map[string][]string{}
	for _, block := range codeBlock.FindAllStringSubmatch(string(manual), -1) {
		blocks[block[1]] = append(blocks[block[1]], strings.ReplaceAll(block[2], "https://chat.example.com", s.apiURL))
	}
	s.intercept("POST /token", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Set("X-WP-Nonce", "nonce0") // the manual's site is not WordPress
		next.ServeHTTP(w, r)
	})
	show := func(path, html string) string {
		s.pages.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>", html) })
		return s.pageURL + path
	}

	p := open(t, show("/element", "<style>"+blocks["css"][0]+"</style>"+blocks["html"][0]))
	p.send("one")
	s.take("one").Say("delta", "1")
	p.await("the reply, and the styles", `says('reply') === '1' && getComputedStyle(part('send')).borderRadius === '0px' &&
		getComputedStyle(part('message')).backgroundColor === 'rgb(74, 68, 212)'`)

	token := s.createSession("chat-1").Post("/v1/tokens", servertest.Obj{"session_id": "chat-1"}).Want(201).Text("token")
	const script = `<p id="output"></p><script type="module">%s</script>`
	names := fmt.Sprintf("const url = %q, sessionId = 'chat-1', token = %q;", s.apiURL, token)
	client := p.newTab(show("/client", fmt.Sprintf(script, blocks["js"][0])))
	source := p.newTab(show("/source", fmt.Sprintf(script, names+blocks["js"][1])))
	s.take("Hello").Say("delta", "Hi")
	client.await("the reply from runctl.js", `output.textContent === 'Hi'`)
	source.await("the reply from EventSource", `output.textContent === 'Hi'`)
}

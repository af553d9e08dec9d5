package session_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/wordpress"
)

const secret = "a-secret-of-some-length"

var alice = session.Caller{Site: wordpress.Site{ID: 2}, Owner: session.Owner{Type: "user", Key: "7"}}

func ask(t *testing.T, url, secret string, c session.Caller, id string) error {
	callback := session.NewCallback(url, secret)
	defer callback.Close()
	return session.Authority{Source: callback}.Authorize(t.Context(), c, id)
}

func TestCallbackAnswers(t *testing.T) {
	t.Parallel()
	const hers = `{"owner":"user:7"}`
	says := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/moved" {
				t.Error("a redirect was followed")
			}
			w.Header().Set("Location", "/moved")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    error
	}{
		"hers":                 {says(200, hers), nil},
		"her site's workspace": {says(200, `{"owner":"user:7","workspace":"site:2"}`), nil},
		"loosely written":      {says(200, "\ufeff\n"+`{"owner":" USER:7","workspace":null}`), nil},
		"another's":            {says(200, `{"owner":"user:07"}`), session.ErrForbidden},
		"another site's":       {says(200, `{"owner":"user:7","workspace":"site:1"}`), session.ErrForbidden},
		"unknown":              {says(404, hers), session.ErrForbidden},
		"redirect":             {says(307, hers), session.ErrUnavailable},
		"error":                {says(500, hers), session.ErrUnavailable},
		"empty":                {says(200, ""), session.ErrUnavailable},
		"no owner":             {says(200, `{}`), session.ErrUnavailable},
		"a bare user id":       {says(200, `{"owner":7}`), session.ErrUnavailable},
		"two owners":           {says(200, `{"owner":"user:8","owner":"user:7"}`), session.ErrUnavailable},
		"misspelled workspace": {says(200, `{"owner":"user:7","workspace_id":"team:42"}`), session.ErrUnavailable},
		"invalid workspace":    {says(200, `{"owner":"user:7","workspace":"42"}`), session.ErrUnavailable},
		"a PHP warning":        {says(200, hers+"<b>Warning</b>"), session.ErrUnavailable},
		"huge":                 {says(200, strings.Repeat(" ", 1<<20)+hers), session.ErrUnavailable},
		"silent": {func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // until then, the server does not notice a hang-up
			<-r.Context().Done()
		}, session.ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(c.handler)
			defer server.Close()
			err := ask(t, server.URL+"/?key=hush-hush", secret, alice, "s")
			if !errors.Is(err, c.want) || strings.Contains(fmt.Sprint(err), "hush-hush") {
				t.Errorf("got %v, want %v, and no part of the URL's query", err, c.want)
			}
		})
	}
}

// serveManualsCallback runs the callback that docs/sessions.md offers, and returns its URL.
func serveManualsCallback(t *testing.T, db *testdb.DB) string {
	script := filepath.Join(testdb.Root(), "examples", "callback", "sessions.php")
	address := "unix_socket=" + db.Config.Addr
	if host, port, err := net.SplitHostPort(db.Config.Addr); err == nil {
		address = "host=" + host + ";port=" + port
	}
	php := exec.CommandContext(t.Context(), testdb.Tool(t, "php"), "-q", "-S", "127.0.0.1:0", script)
	php.Env = append(os.Environ(), "RUNCTL_CALLBACK_SECRET="+secret, "CHAT_USER="+db.Config.User, "CHAT_PASSWORD="+db.Config.Passwd,
		"CHAT_DSN=mysql:"+address+";charset=utf8mb4;dbname="+db.Config.DBName)
	log, err := php.StderrPipe()
	if err == nil {
		err = php.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = php.Wait() }) // the test's context ends it
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if url := regexp.MustCompile(`http://[\d.:]+`).FindString(lines.Text()); url != "" {
			return url
		}
	}
	t.Fatal("PHP's server did not start")
	return ""
}

func TestManualsCallbackVerifiesTheSignature(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	db.MustExec("CREATE TABLE conversations (site int, id varchar(191), owner text, workspace text)")
	db.MustExec("INSERT INTO conversations VALUES (2,'é/<s>','user:7',NULL), (2,'shared','user:7','team:42'), (1,'elsewhere','user:7',NULL)")
	url := serveManualsCallback(t, db)

	team := alice
	team.Workspace = session.Workspace{Type: "team", ID: "42"}
	for _, c := range []struct {
		caller     session.Caller
		id, secret string
		want       error
	}{
		{alice, "é/<s>", secret, nil},
		{team, "shared", secret, nil},
		{alice, "shared", secret, session.ErrForbidden},
		{alice, "É/<S>", secret, session.ErrForbidden},
		{alice, "elsewhere", secret, session.ErrForbidden},
		{alice, "é/<s>", "another-secret-of-some-length", session.ErrUnavailable},
	} {
		if err := ask(t, url, c.secret, c.caller, c.id); !errors.Is(err, c.want) {
			t.Errorf("%s with %s: got %v, want %v", c.id, c.secret, err, c.want)
		}
	}
}

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
)

// binDir has runctl, which is this test's own binary under that name.
var binDir string

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "runctl" {
		main()
		return
	}
	self, err := os.Executable()
	if err == nil {
		binDir, err = os.MkdirTemp("", "runctl-bin")
	}
	if err == nil {
		err = os.Symlink(self, filepath.Join(binDir, "runctl"))
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// An operator has a shell in which runctl calls one server.
type operator struct {
	t   *testing.T
	url string
}

func (o operator) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	// Under -race, a process would otherwise linger for a second at its exit.
	cmd.Env = []string{"PATH=" + binDir + ":" + os.Getenv("PATH"), "RUNCTL_URL=" + o.url, "RUNCTL_API_KEY=" + servertest.Key, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// exits runs a command line, which must end with the status, and returns all that it printed.
func (o operator) exits(status int, line string) string {
	o.t.Helper()
	cmd := o.command("bash", "-c", line)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		o.t.Fatalf("%s: %v, want status %d:\n%s", line, err, status, &out)
	}
	return out.String()
}

// sees is exits for a line that must print each of the texts. Runs of spaces count as one.
func (o operator) sees(status int, line string, texts ...string) string {
	o.t.Helper()
	out := o.exits(status, line)
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), text) {
			o.t.Errorf("%s: want %q in:\n%s", line, text, out)
		}
	}
	return out
}

func TestBadInputNamesItsCause(t *testing.T) {
	t.Parallel()
	o := operator{t, servertest.SQLite(t).Start(t).URL}
	for line, want := range map[string]string{
		"runctl pss":                       "did you mean",
		"runctl ps --state asleep":         "--state must be one of",
		"runctl ps --site two":             "--site",
		"runctl cancel":                    "give a run's id, or --owner",
		"runctl cancel '' --owner user:2":  "the run's id is empty",
		"runctl cancel --owner ''":         "--owner is empty",
		"runctl retry":                     "or else --all",
		"runctl retry s --all":             "or else --all",
		"runctl retry ' '":                 "the session's id is empty",
		"runctl why ''":                    "the session's id is empty",
		"runctl lock l":                    "<command>",
		"runctl lock l --":                 "<command>",
		"runctl lock --ttl 1ms l -- true":  "--ttl must be at least 1s",
		"RUNCTL_API_KEY= runctl ps":        "set RUNCTL_API_KEY",
		"RUNCTL_API_KEY=short runctl ps":   "RUNCTL_API_KEY is too short",
		"runctl ps --url example:password": "must be the server's address",
	} {
		o.sees(exitUsage, line, want)
	}
	for line, want := range map[string]string{
		"RUNCTL_API_KEY=a-long-but-wrong-key runctl ps": "(unauthenticated)",
		"runctl ps --site 9":                            "(invalid_site)",
		"runctl ps --owner alice":                       "must be type:key",
		"runctl why s":                                  "found no run or message of session s",
		"runctl cancel r":                               "no session has an active run r",
		"runctl retry s":                                "found no failed message",
	} {
		o.sees(1, line, want)
	}
}

func TestKeyComesFromTheServersOwnSettings(t *testing.T) {
	t.Parallel()
	o := operator{t, servertest.SQLite(t).Start(t).URL + "/"}
	o.sees(0, `RUNCTL_API_KEY=$RUNCTL_API_KEY,another runctl ps`, "SESSION")
	o.sees(0, fmt.Sprintf(`RUNCTL_API_KEY= runctl ps --api-key-file <(printf '# rotated\n\n%s # new\r\nthe-key-that-came-before\n')`, servertest.Key), "SESSION")
}

func TestWhatIsNotTheServerGetsAClearErrorAndNoRedirect(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/sessions":
			http.Redirect(w, r, "/login", http.StatusFound)
		case "/login":
			t.Error("the key followed a redirect")
		default:
			fmt.Fprint(w, "<html>")
		}
	}))
	o := operator{t, strings.Replace(site.URL, "//", "//user:s3cret@", 1)}
	o.sees(1, "runctl ps", "answered 302 Found, and not as runctl-server does")
	o.sees(1, "runctl leases", "answered 200 OK, and not as runctl-server does")
	site.Close()
	if out := o.sees(1, "runctl ps", "cannot call the server at 127.0.0.1"); strings.Contains(out, "s3cret") {
		t.Errorf("the error shows the password: %s", out)
	}
}

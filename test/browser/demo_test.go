package browser_test

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

// A demo is what `make demo` runs.
type demo struct {
	// printed has the first word after each label that it prints at its start.
	printed map[string]string
	// terminal reads what it prints after that.
	terminal *bufio.Scanner
}

func startDemo(t *testing.T, env ...string) demo {
	t.Helper()
	testdb.Tool(t, "php")
	// Another test may take a port between its being chosen and its being bound.
	for range 3 {
		d := demo{printed: map[string]string{}, terminal: runDemoScript(t, env)}
		for d.terminal.Scan() {
			label, rest, found := strings.Cut(d.terminal.Text(), ": ")
			if !found {
				return d
			}
			d.printed[label] = strings.Fields(rest)[0]
		}
	}
	t.Fatal("the demo does not start")
	return demo{}
}

func runDemoScript(t *testing.T, env []string) *bufio.Scanner {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), filepath.Join(testdb.Root(), "examples/chat/demo.sh"), proc.Binary(t))
	cmd.Env = append(os.Environ(), "PAGE_PORT="+freePort(t), "API_PORT="+freePort(t), "MODEL_URL=", "MODEL_KEY=")
	cmd.Env = append(cmd.Env, env...)
	cmd.Stderr = t.Output()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	proc.Daemon(t, cmd)
	return bufio.NewScanner(out)
}

func freePort(t *testing.T) string {
	t.Helper()
	_, port, _ := strings.Cut(proc.FreeAddr(t), ":")
	return port
}

func (d demo) nextLine() string {
	lines := make(chan string, 1)
	go func() {
		d.terminal.Scan()
		lines <- d.terminal.Text()
	}()
	line, _ := testwait.Receive(lines) // it is empty if none came
	return line
}

func TestDemoByKeyboardWithItsOwnWorkerAndModel(t *testing.T) {
	t.Parallel()
	url := startDemo(t).printed["Chat"]
	p, second := open(t, url), open(t, url)
	p.send(strings.Repeat("a ", 999)) // over a minute's echo, so the run lasts until it is cancelled
	p.await("progress", `status() === 'running' && says('reply').startsWith('You said: a ')`)
	second.await("a chat of their own", emptyChat)
	second.send("hi")

	p.send("never mind")
	p.send("Where is order 7?")
	p.await("both follow-ups", `rows('queued') === 'never mind,Where is order 7?'`)
	p.press(part("withdraw"))
	p.await("the withdrawal", `rows('queued') === 'Where is order 7?' && root.activeElement === part('input')`)

	p.do(chromedp.KeyEvent(kb.Escape))
	second.await("the second visitor's reply", `says('reply') === 'You said: hi'`)
	p.await("the stop, and then the tool", `status() === 'idle' && says('note') === 'Stopped.,' &&
		says('tool') === 'Tool: find_orderorder7' && texts('li').join() === 'Item: Touring saddle,Status: shipped'`)

	p.send("fail")
	p.press(part("retry"))
	p.await("the retry's reply", `status() === 'idle' && !part('retry') && says('reply').endsWith('shipped,This time it worked.')`)

	const asks = ",That cannot be undone, so I will ask first."
	p.send("refund it")
	p.press(part("refuse"))
	p.await("the refusal", `status() === 'idle' && says('reply').endsWith(arg + 'Very well, the order stays.')`, asks)
	p.send("refund it")
	p.await("the next pause", `status() === 'paused' && rows('sending') === ''`)
	p.do(chromedp.Reload())
	p.press(part("approve"))
	p.await("the refund", `status() === 'idle' && says('reply').endsWith(arg + 'Done: €49 is on its way back to you.')`, asks)
	p.await("the whole conversation, and no error", `says('message').endsWith('a,Where is order 7?,fail,refund it,refund it') &&
		texts('summary').join() === 'Tool: find_order,Tool: refund_order' && says('notice') === ''`)

	p.press(part("new-chat"))
	p.await("an empty chat", emptyChat)
}

func TestDemoCallsTheModelThatItIsGiven(t *testing.T) {
	t.Parallel()
	provider := modeltest.New(t, modeltest.Say("Hello"), modeltest.Say("Again"), modeltest.Refuse(http.StatusNotFound, "No such model"))
	d := startDemo(t, "MODEL_URL="+provider.ChatURL(), "MODEL_NAME=chosen", "MODEL_KEY=sk-of-the-test")
	p := open(t, d.printed["Chat"])
	p.send("one")
	p.send("two")
	p.await("its replies", `says('reply') === 'Hello,Again'`)
	request := provider.Requests()[1]
	if key := request.Header.Get("Authorization"); key != "Bearer sk-of-the-test" {
		t.Errorf("the model got the key %q", key)
	}
	for _, want := range []string{`"chosen"`, `"one"`, `"Hello"`, `"two"`} {
		if !strings.Contains(request.Body, want) {
			t.Errorf("the request lacks %s: %s", want, request.Body)
		}
	}

	p.send("three")
	p.await("a plain sentence", `says('note').endsWith('could not be answered.') && !root.textContent.includes('No such model')`)
	if line := d.nextLine(); !strings.Contains(line, "No such model") {
		t.Errorf("the terminal says %q, and not the cause", line)
	}
}

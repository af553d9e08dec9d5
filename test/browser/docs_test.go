package browser_test

import (
	"bufio"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl"
	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/api/apitest"
	"github.com/runctl/runctl/test/proc"
)

// startSubPath serves upstream under /runctl/ in nginx's usual way, which decodes paths.
func startSubPath(t *testing.T, upstream string) (url string) {
	t.Helper()
	return proc.Nginx(t, proc.FreeAddr(t), "location / { return 404; } location /runctl/ { proxy_pass "+upstream+"/; }") + "/runctl"
}

func TestDocsTryItOut(t *testing.T) {
	t.Parallel()
	replica := servertest.SQLite(t).Start(t)
	subPath := startSubPath(t, replica.URL)
	p := open(t, "about:blank")
	for _, docs := range []string{replica.URL + "/docs", subPath + "/docs", subPath + "/docs/"} {
		p.do(chromedp.Navigate(docs))
		p.await("the reference, with its styles", `texts('.opblock-summary-path').includes('/v1/leases/{name}') &&
			document.querySelector('link[rel=stylesheet]').sheet.cssRules.length > 0`)
		eval[bool](p, `(ui.preauthorizeApiKey('runctlKey', arg), true)`, servertest.Key)

		for _, button := range []string{".opblock-summary-control", ".try-out__btn"} {
			p.click("#operations-Leases-getLease " + button)
		}
		const field = `document.querySelector('#operations-Leases-getLease [data-param-name=name] input:enabled')`
		p.await("the field for the name", field)
		eval[bool](p, `(`+field+`.select(), document.execCommand('insertText', false, arg))`, "/post")
		p.await("the name in the form", `ui.specSelectors.parameterValues(['/v1/leases/{name}', 'get']).get('path.name') === '/post'`)
		p.click("#operations-Leases-getLease .execute")
		p.await("the lease that was named", `texts('.live-responses-table .highlight-code').join().includes('"name": "/post"')`)
	}
}

// showOnlyTagOf folds the rest of the reference, all of which Swagger UI would draw again at every click.
func (p page) showOnlyTagOf(operation string) {
	p.t.Helper()
	p.run(`ui.specSelectors.taggedOperations().keySeq().toArray().forEach((tag) => {
		const isWanted = arg.startsWith(tag + '-');
		if (ui.layoutSelectors.isShown(['operations-tag', tag], true) !== isWanted) ui.layoutActions.show(['operations-tag', tag], isWanted);
	})`, operation)
}

func TestDocsExamplesWorkInOrder(t *testing.T) {
	t.Parallel()
	printed := startDemo(t).printed
	p := open(t, printed["Reference"])
	p.await("the reference", `$('#operations-Leases-getLease')`)
	eval[bool](p, `(ui.preauthorizeApiKey('runctlKey', arg), true)`, printed["API key"])
	// Drawing the whole page at every click takes much of the time.
	p.run(`ui.layoutActions.show(['components', 'schemas'], false)`)
	eval[int](p, `document.styleSheets[0].insertRule('.opblock:not(.is-open), .models, .info, .responses-inner > table { display: none !important }')`)
	eval[int](p, `document.styleSheets[0].insertRule('*, ::after { animation: none !important; transition: none !important }')`)

	try := func(operation, body string) {
		t.Helper()
		block := "#operations-" + operation
		p.showOnlyTagOf(operation)
		p.click(block + " .opblock-summary-control")
		p.await("the operation", `$(arg + ' .responses-wrapper')`, block)
		if !eval[bool](p, `!!$(arg + ' .try-out__btn')`, block) {
			p.await("a curl line in place of the button of "+operation, `$(arg + ' .opblock-description pre').innerText.startsWith('curl ')`, block)
			p.click(block + " .opblock-summary-control")
			return
		}
		eval[bool](p, `($(arg + ' .try-out__btn:not(.cancel, .reset)')?.click(), $(arg + ' .btn-clear')?.click(), true)`, block)
		p.await("a form with no reply", `$(arg + ' .execute') && !$(arg + ' .live-responses-table')`, block)
		if body != "" {
			eval[bool](p, `($('`+block+` textarea').select(), document.execCommand('insertText', false, arg))`, body)
		}
		p.click(block + " .execute")
		p.await("the reply to "+operation, `$(arg + ' .live-responses-table .response')`, block)
		if reply := eval[string](p, `$(arg + ' .live-responses-table .response').innerText`, block); !strings.HasPrefix(reply, "20") {
			t.Fatalf("%s answered %s", operation, reply)
		}
		p.click(block + " .opblock-summary-control")
		p.await("the form closed", `!$(arg + ' .execute')`, block)
	}

	// The page says what to repeat.
	operations := eval[[]string](p, `[...document.querySelectorAll('.opblock')].map(({ id }) => id.replace('operations-', ''))
		.filter((id) => !id.startsWith('Service-'))`)
	if !slices.Contains(operations, "Jobs-retryMessage") {
		t.Fatalf("the page has only %v", operations)
	}
	for _, operation := range operations {
		switch operation {
		case "Messages-ack":
			try("Messages-enqueue", "")
			try("Messages-claim", "")
		case "Jobs-takeJob":
			try("Messages-enqueue", "")
		case "Jobs-retryMessage":
			try("Jobs-takeJob", "")
			try("Runs-finishRun", `{"claim_token": "LAST_CLAIM_TOKEN", "status": "failed", "retry": false}`)
		}
		try(operation, "")
	}
}

var curlLine = regexp.MustCompile("(?s)```sh\\s+(curl .*?)```")

func TestDocsCurlLinesWork(t *testing.T) {
	t.Parallel()
	curl := testdb.Tool(t, "curl")
	lines := curlLine.FindAllSubmatch(runctl.OpenAPI, -1)
	if want := strings.Count(string(runctl.OpenAPI), "x-try-it-out: false"); want == 0 || len(lines) < want {
		t.Fatalf("%d operations have no button, and %d have a curl line", want, len(lines))
	}
	provider := modeltest.New(t, modeltest.Say("Hi"))
	for _, match := range lines {
		line := strings.ReplaceAll(string(match[1]), "http://127.0.0.1:11434", provider.Origin)
		env := servertest.SQLite(t)
		env.Config.ModelOrigins = []string{provider.Origin}
		if strings.Contains(line, "/wakes/") {
			apitest.WakeSite(t, env, func(http.ResponseWriter, *http.Request) {})
		}
		replica := env.Start(t)
		user := replica.As("user:1")
		user.Post("/v1/sessions", servertest.Obj{"session_id": "demo"}).Want(201)
		apitest.Submit(user, "demo", "Hello")
		job := apitest.Take(replica.Client, servertest.Obj{}).Want(201)

		// A stream has no end, so the status is all that is read.
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `curl() { exec "$CURL" -sS -D /dev/stderr "$@" 2>&1 >/dev/null; }; `+line)
		cmd.Env = []string{
			"CURL=" + curl, "RUNCTL_URL=" + replica.URL, "RUNCTL_API_KEY=" + servertest.Key,
			"RUN_ID=" + job.Text("run_id"), "CLAIM_TOKEN=" + job.Text("claim_token"),
		}
		out, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		status, _ := bufio.NewReader(out).ReadString('\n')
		if !strings.HasPrefix(status, "HTTP/1.1 20") {
			t.Errorf("%s answered %q", line, status)
		}
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	}
}

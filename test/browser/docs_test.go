package browser_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

// startSubPath serves upstream under /runctl/ in nginx's usual way, which decodes paths.
func startSubPath(t *testing.T, upstream string) (url string) {
	t.Helper()
	dir := t.TempDir()
	port, _ := freePorts(t)
	conf := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off; proxy_max_temp_file_size 0;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			server { listen 127.0.0.1:%d; location / { return 404; } location /runctl/ { proxy_pass %s/; } }
		}`, port, upstream)
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(conf), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), testdb.Tool(t, "nginx"), "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it reports the cancelled context

	url = fmt.Sprint("http://127.0.0.1:", port, "/runctl")
	awaitServer(t, url+"/healthz")
	return url
}

func TestDocsTryItOut(t *testing.T) {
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

func TestDocsExamplesWorkInOrder(t *testing.T) {
	printed := startDemo(t)
	p := open(t, printed["Reference"])
	p.await("the reference", `$('#operations-Leases-getLease')`)
	eval[bool](p, `(ui.preauthorizeApiKey('runctlKey', arg), true)`, printed["API key"])
	// Drawing the whole page at every click takes much of the time.
	eval[int](p, `document.styleSheets[0].insertRule('.opblock:not(.is-open), .models, .info, .responses-inner > table { display: none !important }')`)
	eval[int](p, `document.styleSheets[0].insertRule('*, ::after { animation: none !important; transition: none !important }')`)

	try := func(operation, body string) {
		t.Helper()
		block := "#operations-" + operation
		p.click(block + " .opblock-summary-control")
		p.await("the form", `$(arg + ' .try-out__btn')`, block)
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

	// Streams cannot be shown, and a test wake needs --wake-url. The page says so, and what to repeat.
	operations := eval[[]string](p, `[...document.querySelectorAll('.opblock')].map(({ id }) => id.replace('operations-', ''))
		.filter((id) => !/^(Browsers|Service)-|-testWake$/.test(id))`)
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

package browser_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

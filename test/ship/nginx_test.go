package ship

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

// startNginx runs the example in front of a server. It returns a client that
// goes through it, and the folder of its logs.
func startNginx(t *testing.T, upstream string) (*servertest.Client, string) {
	t.Helper()
	nginx, dir, addr := testdb.Tool(t, "nginx"), t.TempDir(), must(vacant("127.0.0.1:0"))(t)
	output(t, command(dir, nil, testdb.Tool(t, "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem",
		"-out", "cert.pem", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"))
	site := adapt(t, "deploy/nginx/runctl.conf", "127.0.0.1:8420", strings.TrimPrefix(upstream, "http://"),
		"listen 443", "listen "+addr, "/etc/ssl/runctl", dir, "/var/log/nginx", dir)
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		site += kind + "_temp_path " + kind + ";\n"
	}
	write(t, filepath.Join(dir, "nginx.conf"),
		"daemon off; master_process off; pid nginx.pid; error_log error.log info; error_log stderr notice; events {}\nhttp {\n"+site+"}")
	args := []string{"-p", dir, "-c", "nginx.conf", "-e", "stderr"}
	output(t, command(dir, nil, nginx, append(args, "-t")...))
	startDaemon(t, command(dir, nil, nginx, args...)).await(t, `(getrlimit)`) // logged once it listens

	c, roots := servertest.NewClient(t, "https://"+addr, servertest.Key), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(t, filepath.Join(dir, "cert.pem"))))
	c.HTTP.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	c.HTTP.Timeout = patience
	return c, dir
}

func TestNginxExample(t *testing.T) {
	t.Parallel()
	replica := servertest.SQLite(t).Start(t)
	proxy, logs := startNginx(t, replica.URL)
	get := func(path string, want int) io.Reader {
		t.Helper()
		req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, proxy.URL+path, nil))(t)
		req.Header.Set("Accept", "text/event-stream")
		resp := must(proxy.HTTP.Do(req))(t)
		t.Cleanup(func() { resp.Body.Close() })
		if resp.StatusCode != want {
			t.Fatalf("GET %s answered %s, want %d", path, resp.Status, want)
		}
		return resp.Body
	}
	get("/readyz", 200)
	get("/metrics", 404)
	get("//metrics/", 404)

	owner := newSession(proxy)
	deliver(t, owner, "s1")
	owner.Post("/v1/sessions/s1/messages", servertest.Obj{"message": strings.Repeat("x", 1<<20)}).Refused(413, "too_large")
	owner.Post("/v1/runs", servertest.Obj{"session_id": "s1", "run_id": "a/b"}).Want(201)
	owner.Get("/v1/runs/a%2Fb").Want(200).Has("run_id", "a/b")

	token := owner.Post("/v1/tokens", servertest.Obj{"session_id": "s1"}).Want(201).Text("token")
	stream := "/v1/runs/a%2Fb/events?access_token=" + token
	// The run is still going, so a proxy that buffered would hold this back.
	if line := must(bufio.NewReader(get(stream, 200)).ReadString('\n'))(t); line != "id: 0\n" {
		t.Errorf("the stream began with %q", line)
	}
	replica.Stop()
	get(stream, 502)
	eventually(t, "the access log", func() bool { return strings.Contains(read(t, filepath.Join(logs, "runctl.log")), `events" 502`) })
	for _, name := range []string{"runctl.log", "error.log"} {
		if log := read(t, filepath.Join(logs, name)); strings.Contains(log, token) {
			t.Errorf("%s has the token:\n%s", name, log)
		}
	}
}

package ship

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

// nginxExamples are the files in deploy/nginx, and the path under which each serves.
var nginxExamples = map[string]string{"runctl.conf": "", "sub-path.conf": "/runctl"}

// startNginx runs an example in front of a server, with pairs of strings
// replaced. It returns a client that goes through it, and the folder of its logs.
func startNginx(t *testing.T, example, upstream string, changes ...string) (*servertest.Client, string) {
	t.Helper()
	nginx, dir, addr := testdb.Tool(t, "nginx"), t.TempDir(), proc.FreeAddr(t)
	output(t, command(dir, nil, testdb.Tool(t, "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem",
		"-out", "cert.pem", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"))
	site := adapt(t, "deploy/nginx/"+example, append(changes, "127.0.0.1:8420", strings.TrimPrefix(upstream, "http://"),
		"listen 443", "listen "+addr, "/etc/ssl/runctl", dir, "/var/log/nginx", dir)...)
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		site += kind + "_temp_path " + kind + ";\n"
	}
	write(t, filepath.Join(dir, "nginx.conf"),
		"daemon off; master_process off; pid nginx.pid; error_log error.log info; error_log stderr notice; events {}\nhttp { access_log off;\n"+site+"}")
	args := []string{"-p", dir, "-c", "nginx.conf", "-e", "stderr"}
	output(t, command(dir, nil, nginx, append(args, "-t")...))
	startDaemon(t, command(dir, nil, nginx, args...)).await(t, `(getrlimit)`) // logged once it listens

	c, roots := servertest.NewClient(t, "https://"+addr+nginxExamples[example], servertest.Key), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(t, filepath.Join(dir, "cert.pem"))))
	c.HTTP.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	c.HTTP.Timeout = patience
	return c, dir
}

func TestNginxExample(t *testing.T) {
	t.Parallel()
	for example := range nginxExamples {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			testNginxExample(t, example)
		})
	}
}

func testNginxExample(t *testing.T, example string) {
	replica := servertest.SQLite(t).Start(t)
	proxy, logs := startNginx(t, example, replica.URL)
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
	get("/docs/swagger-ui.css", 200)
	get("/runctl.js", 200)
	for _, path := range []string{"/metrics", "//metrics/", "/%6Detrics", "/docs/../metrics", "/metrics/../healthz", "/metrics%2F..%2Fhealthz"} {
		get(path, 404)
	}
	proxy.With("Runctl-Path", "/metrics").Get("/v1/leases").Refused(400, "invalid_request")
	proxy.With("Runctl-Path", "/metrics").With("Authorization", "").Get("/healthz").Has("status", "ok")

	owner := newSession(proxy)
	deliver(t, owner, "s1")
	owner.Post("/v1/sessions/s1/messages", servertest.Obj{"message": strings.Repeat("x", 1<<20)}).Refused(413, "too_large")
	owner.Post("/v1/runs", servertest.Obj{"session_id": "s1", "run_id": "a/b"}).Want(201)
	owner.Get("/v1/runs/a%2Fb").Want(200).Has("run_id", "a/b")

	token := owner.Post("/v1/tokens", servertest.Obj{"session_id": "s1"}).Want(201).Text("token")
	stream := "/v1/runs/a%2Fb/events?access_token=" + token
	// The run is still going, so a proxy that buffered would hold this back.
	if line := must(bufio.NewReader(get(stream, 200)).ReadString('\n'))(t); line != "retry: 1000\n" {
		t.Errorf("the stream began with %q", line)
	}
	replica.Stop()
	get("/v1/chat/s1/stream?access_token="+token, 502)
	get(stream, 502)
	testwait.UntilWithin(t, patience, "the access log", func() bool { return strings.Contains(read(t, filepath.Join(logs, "runctl.log")), `events" 502`) })
	for _, name := range []string{"runctl.log", "error.log"} {
		if log := read(t, filepath.Join(logs, name)); strings.Contains(log, token) {
			t.Errorf("%s has the token:\n%s", name, log)
		}
	}
}

// Decoding leaves the first as they were, and the second with a spare slash.
// The third become the id "post", or another route, and leave no trace.
var (
	intactIDs    = []string{"post%2F", "100%", "post?a=1", "post#a", "po st", "po+st", "post;a", `post\`, "pöst", "post.", "post.php"}
	slashedIDs   = []string{"post/", "post//", "post/.", "post/x/.."}
	rewrittenIDs = []string{"/post", "./post", "x/../post", "post/messages", "po//st", "po/st", ".", "..", "../../healthz"}
)

// escapeID also escapes dots, as a client must for the ids "." and "..".
func escapeID(id string) string { return strings.ReplaceAll(url.PathEscape(id), ".", "%2E") }

// reachEachID checks that every kind of id arrives as it was named, and that
// none of those calls touches the session "post".
func reachEachID(t *testing.T, direct *servertest.Client, ids []string, via func(path string) *servertest.Client) {
	t.Helper()
	call := func(method, route, id string, body any) *servertest.Reply {
		path := strings.Replace(route, "{}", escapeID(id), 1)
		return via(path).Do(method, path, body)
	}
	direct.Post("/v1/sessions", servertest.Obj{"session_id": "post"}).Want(201)
	direct.Post("/v1/runs", servertest.Obj{"session_id": "post", "run_id": "post"}).Want(201)
	direct.Post("/v1/sessions/post/messages", servertest.Obj{"message": "kept"}).Want(202)
	for _, id := range ids {
		direct.Post("/v1/sessions", servertest.Obj{"session_id": id}).Want(201)
		direct.Post("/v1/runs", servertest.Obj{"session_id": id, "run_id": id}).Want(201)
		call("POST", "/v1/sessions/{}/messages", id, servertest.Obj{"message": "m"}).Want(202).Has("session_id", id)
		call("DELETE", "/v1/sessions/post/messages/{}", id, nil).Refused(404, "not_found")
		call("GET", "/v1/runs/{}?wait_seconds=0", id, nil).Want(200).Has("run_id", id)
		call("POST", "/v1/leases/{}/acquire", id, servertest.Obj{"ttl_seconds": 60}).Want(201).Has("name", id)
		call("GET", "/v1/values/{}", id, nil).Want(200).Has("key", id)
		call("DELETE", "/v1/sessions/{}", id, nil).Want(204)
		direct.Get("/v1/runs/"+escapeID(id)).Refused(404, "not_found")
	}
	direct.Get("/v1/sessions/post").Has("queued", 1)
}

func TestNginxSubPathPassesIDsAsSent(t *testing.T) {
	t.Parallel()
	replica := servertest.SQLite(t).Start(t)
	proxy, _ := startNginx(t, "sub-path.conf", replica.URL, "server_name example.com;", `location ~ \.php$ { return 418; }`)
	reachEachID(t, replica.As("user:2"), slices.Concat(intactIDs, slashedIDs, rewrittenIDs),
		func(string) *servertest.Client { return proxy.As("user:2") })
	proxy.Get("/v1/sessions/" + escapeID("../../../index.php")).Want(418) // it leaves the sub-path, as the manual warns
}

func TestNginxThatDecodesPaths(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T) (direct, proxy *servertest.Client) {
		t.Parallel()
		replica := servertest.SQLite(t).Start(t)
		proxy, _ = startNginx(t, "sub-path.conf", replica.URL, "\n        proxy_pass http://runctl$runctl_uri;", "proxy_pass http://runctl/;")
		return replica.As("user:2"), proxy.As("user:2")
	}
	t.Run("Runctl-Path reaches every id", func(t *testing.T) {
		direct, proxy := start(t)
		reachEachID(t, direct, slices.Concat(intactIDs, slashedIDs, rewrittenIDs), func(target string) *servertest.Client {
			path, _, _ := strings.Cut(target, "?")
			return proxy.With("Runctl-Path", path)
		})
	})
	t.Run("a bare client is refused where a slash is left", func(t *testing.T) {
		direct, proxy := start(t)
		reachEachID(t, direct, intactIDs, func(string) *servertest.Client { return proxy })
		for _, id := range slashedIDs {
			proxy.Delete("/v1/sessions/"+escapeID(id)).Refused(400, "invalid_request")
		}
		proxy.Delete("/v1/sessions/post/messages/%2E%2E").Refused(400, "invalid_request")
		direct.Get("/v1/sessions/post").Has("queued", 1)
	})
	t.Run("a bare client reaches another id where none is, as the manual warns", func(t *testing.T) {
		direct, proxy := start(t)
		direct.Post("/v1/sessions", servertest.Obj{"session_id": "post"}).Want(201)
		proxy.Get("/v1/sessions/a%2Fb").Refused(404, "not_found")
		for _, path := range []string{"%2Fpost", "x%2F..%2Fpost", "post%2F/messages", "post%2Fmessages"} {
			proxy.Get("/v1/sessions/" + path).Want(200)
		}
	})
}

package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
)

func TestShutdownEndsWaitsAndStreams(t *testing.T) {
	t.Parallel()
	r := SQLite(t).Start(t)
	c := r.As("user:2")
	c.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	c.Post("/v1/runs", Obj{"run_id": "r", "session_id": "s"}).Want(201)
	c.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 600}).Want(201)

	// Any that went on waiting would have its connection closed, and fail.
	var waiters sync.WaitGroup
	waiters.Go(func() { c.Post("/v1/sessions/s/claim", Obj{"wait_seconds": 60}).Want(200).Has("messages", []any{}) })
	waiters.Go(func() { c.Get("/v1/runs/r?wait_seconds=60&since_status=running").Want(200).Has("status", "running") })
	waiters.Go(func() { c.With("Accept", "text/event-stream").Get("/v1/runs/r/events").Want(200) })
	waiters.Go(func() {
		c.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 1, "wait_seconds": 60}).Refused(423, "lease_held")
	})
	c.AwaitMetric("runctl_requests_waiting", 4)
	r.Stop()
	waiters.Wait()
}

func TestShutdownFinishesCallsUnderWay(t *testing.T) {
	t.Parallel()
	asked, answer := make(chan struct{}), make(chan struct{})
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(asked)
		<-answer
		w.WriteHeader(http.StatusNotFound)
	}))
	defer source.Close()
	env := SQLite(t)
	env.Config.Sessions, env.Config.CallbackSecret, env.Config.AllowUnowned = source.URL, Key, true
	r := env.Start(t)

	var running sync.WaitGroup
	running.Go(func() { r.Post("/v1/runs", Obj{"run_id": "r", "session_id": "s"}).Want(201) })
	<-asked
	running.Go(r.Stop)
	testwait.Until(t, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	close(answer)
	running.Wait()
	env.Start(t).Get("/v1/runs/r").Want(200)
}

// A body of unknown length is cut off at the limit too.
func TestChunkedBodies(t *testing.T) {
	t.Parallel()
	c := SQLite(t).Start(t).As("user:2")
	for size, want := range map[int]int{1 << 20: 201, 1<<20 + 1: 413} {
		req, err := c.Request(t.Context(), http.MethodPost, "/v1/runs", nil)
		if err != nil {
			t.Fatal(err)
		}
		req.Body, req.ContentLength = io.NopCloser(strings.NewReader("{}"+strings.Repeat(" ", size-2))), -1
		resp, err := c.HTTP.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != want {
			t.Errorf("%d bytes gave %s", size, resp.Status)
		}
	}
	c.AwaitMetric("runctl_held_bytes", 0)
}

// newCertificate returns PEM files by name, and a client that trusts only them.
func newCertificate(t *testing.T) (map[string][]byte, *http.Client) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(rand.Reader) // the system's randomness does not fail
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files["cert.pem"])
	return files, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

func TestTLSFollowsRenewals(t *testing.T) {
	t.Parallel()
	dir, changed := t.TempDir(), time.Now()
	install := func(files map[string][]byte, name string) {
		path := filepath.Join(dir, name)
		changed = changed.Add(time.Second) // however coarse the file system's clock
		if os.WriteFile(path, files[name], 0o600) != nil || os.Chtimes(path, changed, changed) != nil {
			t.Fatal("cannot write", path)
		}
	}
	old, trustsOld := newCertificate(t)
	renewed, trustsRenewed := newCertificate(t)
	env := SQLite(t)
	env.Config.TLSCert, env.Config.TLSKey = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	install(old, "cert.pem")
	install(renewed, "key.pem")
	refusesToStart(t, env, "--tls-key", "does not match")

	install(old, "key.pem")
	r := env.Start(t)
	r.HTTP = trustsOld
	r.Get("/v1/leases").Want(200)

	install(renewed, "cert.pem")
	r.Get("/v1/leases").Want(200)
	logs(t, r, "keeping the old TLS certificate")

	install(renewed, "key.pem")
	r.HTTP = trustsRenewed
	r.Get("/v1/leases").Want(200)
}

package passes_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestAWorkersDeathIsNoticedThoughItsChildrenLive(t *testing.T) {
	t.Parallel()
	s := startSite(t, SQLite(t))
	for i, program := range []string{"wait B", "exec wait B", "fork wait B"} {
		p := s.newPage(t)
		s.worker.begin(t, order{Program: program, KillAt: "B"})
		s.worker.await(t, "waiting")
		s.ReplicaA.AwaitMetric("runctl_workers_attached", 1)
		s.worker.release()
		s.worker.await(t, "end killed")
		s.ReplicaA.AwaitMetric("runctl_workers_lost_total", float64(i+1))
		s.ReplicaA.AwaitMetric("runctl_workers_attached", 0)
		s.A.Delete("/v1/sessions/" + p.session).Want(204)
	}
}

func proxyTo(replica *Replica) http.Handler {
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(replica.URL, "http://")})
}

// As under PHP-FPM, the process cannot fork.
func TestAWorkersDeathIsNoticedOverHTTPS(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	proxy := httptest.NewTLSServer(proxyTo(c.ReplicaA))
	t.Cleanup(proxy.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
	if err := os.WriteFile(authority, certificate, 0o600); err != nil {
		t.Fatal(err)
	}
	Submit(c.A, "s", "hello")

	const script = `require '../../../php/client/autoload.php';
		(new Runctl\Client($argv[1], $argv[2]))->answer(function ($message, $worker) {
			while (true) { $worker->checkpoint(); usleep(100_000); }
		});`
	php := exec.CommandContext(t.Context(), testdb.Tool(t, "php"), "-d", "disable_functions=pcntl_fork",
		"-d", "curl.cainfo="+authority, "-d", "openssl.cafile="+authority, "-r", script, proxy.URL, Key)
	if err := php.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = php.Wait() }) // it is killed
	c.ReplicaA.AwaitMetric("runctl_workers_attached", 1)
	if err := php.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	c.ReplicaA.AwaitMetric("runctl_workers_lost_total", 1)
}

func TestAWorkerOutlastsARestartAndAttachesAgain(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	var upstream atomic.Pointer[Replica] // nil during the restart
	var refusals atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replica := upstream.Load()
		if replica == nil {
			refusals.Add(1)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxyTo(replica).ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	upstream.Store(c.ReplicaA)
	w := startWorker(t, proxy.URL)

	Submit(c.A, "s", "hello")
	w.begin(t, order{Program: "A wait B o wait C"})
	w.await(t, "waiting")
	c.ReplicaA.AwaitMetric("runctl_workers_attached", 1)
	upstream.Store(nil)
	c.ReplicaA.Stop()
	w.release()
	testwait.Until(t, "the worker to try again", func() bool { return refusals.Load() >= 3 })
	upstream.Store(c.ReplicaB)

	w.await(t, "waiting")
	c.ReplicaB.AwaitMetric("runctl_workers_attached", 1)
	w.release()
	w.await(t, "end worked")
	c.B.Get("/v1/sessions/s/turns").Has("turns.0.status", "completed").Has("turns.0.reply", "ABoC").Has("turns.0.attempt", 1)
}

package passes_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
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
		target := &url.URL{Scheme: "http", Host: strings.TrimPrefix(replica.URL, "http://")}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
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

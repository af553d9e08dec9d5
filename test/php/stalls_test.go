package php_test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

var outages = flag.Bool("outages", false, "run the tests that take minutes, and hold recoveries to 15 seconds")

// serveBehindNginx starts two replicas, with nginx at the address that the site calls.
func (s *chatSite) serveBehindNginx(t *testing.T) {
	t.Helper()
	var upstreams []any
	for range 2 {
		s.server = proc.Start(t, append([]string{"--wp-config", s.path("wp-config.php"), "--sessions", "builtin"}, wakingServer...)...)
		upstreams = append(upstreams, s.server.URL)
	}
	// The attach reaches another replica than the take and the events do.
	proc.Nginx(t, s.serverAddr, fmt.Sprintf(`proxy_http_version 1.1; proxy_set_header Connection "";
		location / { proxy_pass %s; } location ~ /attach$ { proxy_pass %s; }`, upstreams...))
}

// Every job here has the default TTL, which is far beyond the test's patience.
func TestDeadWorkersAreReplacedAtOnce(t *testing.T) {
	t.Parallel()
	kill := func(t *testing.T, s *chatSite) {
		testDeadWorkers(t, s, "killed", func(first, second int) error {
			return errors.Join(syscall.Kill(first, syscall.SIGKILL), syscall.Kill(second, syscall.SIGKILL))
		})
	}
	reload := func(t *testing.T, s *chatSite) {
		testDeadWorkers(t, s, "reloaded", func(_, _ int) error { return s.fpm.cmd.Process.Signal(syscall.SIGUSR2) })
	}
	for name, test := range map[string]struct {
		serve func(*chatSite, *testing.T)
		// Each takes 7 seconds of real time, so the second runs only with -outages.
		always, also func(*testing.T, *chatSite)
	}{
		"one replica":               {func(s *chatSite, t *testing.T) { s.serve(t, wakingServer...) }, reload, kill},
		"two replicas behind nginx": {(*chatSite).serveBehindNginx, kill, reload},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newChatSite(t, false)
			test.serve(s, t)
			test.always(t, s)
			if *outages {
				test.also(t, s)
			}
			testStopBoundsHandlers(t, s)
		})
	}
}

// awaitAttached waits until two workers hold their connections.
func (s *chatSite) awaitAttached(t *testing.T) {
	t.Helper()
	testwait.UntilWithin(t, patience, "two workers to attach", func() bool {
		_, metrics := anonymous.get(t, s.server.URL+"/metrics")
		return strings.Contains(metrics, "\nrunctl_workers_attached 2\n")
	})
}

// testDeadWorkers ends the processes of two replies that stream, and then a third user sends.
func testDeadWorkers(t *testing.T, s *chatSite, how string, end func(first, second int) error) {
	t.Helper()
	chats := []chat{s.submit(t, "visitor:1", "stream "+how), s.submit(t, "visitor:2", "stream "+how)}
	_, first := chats[0].held(t)
	_, second := chats[1].held(t)
	s.awaitAttached(t)
	third := chat{site: s, owner: "visitor:3", id: how}
	call[any](t, third, http.MethodPost, "/v1/sessions", fmt.Sprintf(`{"session_id":%q}`, third.id))

	began := time.Now()
	if err := end(first, second); err != nil {
		t.Fatal(err)
	}
	call[any](t, third, http.MethodPost, "/v1/sessions/"+third.id+"/messages", `{"message":"whoami","without_run":true}`)
	third.answer(t)
	s.setFlag(t, how)
	for _, c := range chats {
		wantText(t, c.answer(t), "attempt 2")
	}
	took := time.Since(began)
	t.Logf("all three were answered %s after the workers were %s", took.Round(100*time.Millisecond), how)
	if *outages && took > 15*time.Second {
		t.Error("that is over 15 s")
	}
}

// awaitHandlers waits until n processes are in the handler's silent call.
func (s *chatSite) awaitHandlers(t *testing.T, n int) {
	t.Helper()
	testwait.UntilWithin(t, patience, fmt.Sprint(n, " silent handlers"), func() bool {
		handling, _ := filepath.Glob(s.path("flags/handling-*"))
		return len(handling) == n
	})
}

func testStopBoundsHandlers(t *testing.T, s *chatSite) {
	t.Helper()
	chats := []chat{s.submit(t, "visitor:1", "silent stopped"), s.submit(t, "visitor:2", "silent stopped")}
	s.awaitHandlers(t, 2)
	s.awaitAttached(t)
	for _, c := range chats {
		call[any](t, c, http.MethodPost, "/v1/runs/"+c.latestRun(t).ID+"/cancel", `{"grace_seconds":0}`)
		call[any](t, c, http.MethodPost, "/v1/sessions/"+c.id+"/messages", `{"message":"whoami"}`)
	}
	if *outages { // long enough for a permit to lapse, were it not renewed
		time.Sleep(30 * time.Second)
	}
	for _, c := range chats {
		type listing struct{ Sessions []struct{ Cause string } }
		if got := call[listing](t, c, http.MethodGet, "/v1/sessions?session_id="+c.id, ""); fmt.Sprint(got.Sessions) != "[{wake_limit}]" {
			t.Errorf("while the stopped handlers hang, the next message's cause is %v", got.Sessions)
		}
	}
	s.setFlag(t, "stopped")
	for _, c := range chats {
		wantText(t, c.answer(t), "user 0")
	}
}

// Real time is the subject here: the client's patience, and what the server makes of a silence.
func TestOutagesCostNoAttempt(t *testing.T) {
	if !*outages {
		t.Skip("run make test-outages")
	}
	t.Parallel()
	stopRunctl := func(t *testing.T, s *chatSite, _ *storetest.Proxy) func() {
		s.server.Kill()
		return func() { s.serve(t, wakingServer...) }
	}
	stopDatabase := func(_ *testing.T, _ *chatSite, db *storetest.Proxy) func() {
		db.Cut()
		return db.Restore
	}
	for name, test := range map[string]struct {
		stop     func(*testing.T, *chatSite, *storetest.Proxy) (start func())
		shortTTL bool
	}{
		"runctl":                     {stop: stopRunctl},
		"database":                   {stop: stopDatabase},
		"runctl, with a short TTL":   {stop: stopRunctl, shortTTL: true},
		"database, with a short TTL": {stop: stopDatabase, shortTTL: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newChatSite(t, false)
			db := storetest.NewProxy(t, s.db.Config)
			s.editConfig(t, dbHost(s.db), db.Config.Addr)
			if test.shortTTL {
				s.setFlag(t, "short-ttl")
			}
			s.serve(t, wakingServer...)
			ending, lasting := s.submit(t, "visitor:1", "stream during"), s.submit(t, "visitor:2", "stream after")
			ending.held(t)
			lasting.held(t)

			start := test.stop(t, s, db)
			time.Sleep(2 * time.Second)
			s.setFlag(t, "during")
			time.Sleep(58 * time.Second)
			start()
			back := time.Now()
			testwait.UntilWithin(t, patience, "the server to be ready", func() bool {
				status, _ := anonymous.get(t, s.server.URL+"/readyz")
				return status == http.StatusOK
			})
			wantText(t, ending.answer(t), "attempt 1")
			t.Logf("the reply that had ended meanwhile was stored %s after the outage", time.Since(back).Round(100*time.Millisecond))
			s.setFlag(t, "after")
			wantText(t, lasting.answer(t), "attempt 1")
			wantText(t, s.submit(t, "user:1", "whoami").answer(t), "user 1")
		})
	}
}

func TestASilentWorkerOutlastsRestarts(t *testing.T) {
	if !*outages {
		t.Skip("run make test-outages")
	}
	t.Parallel()
	s := newChatSite(t, false)
	s.serve(t, wakingServer...)
	drained := s.submit(t, "visitor:1", "silent spoke")
	s.awaitHandlers(t, 1)
	s.serve(t, wakingServer...)
	killed := s.submit(t, "visitor:2", "silent spoke")
	s.awaitHandlers(t, 2)
	s.server.Kill()
	s.serve(t, wakingServer...)
	time.Sleep(2 * time.Minute) // the silence is the subject
	s.setFlag(t, "spoke")
	wantText(t, drained.answer(t), "attempt 1")
	wantText(t, killed.answer(t), "attempt 1")
}

package compat_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestPHPsLiveMutexKeepsWritersOut(t *testing.T) {
	t.Parallel()
	env, replica, alice := besidePHP(t, nil)
	env.Config.Database.LockWait = 500 * time.Millisecond
	impatient, php := env.Start(t).As("user:2"), startPeer(t, env)
	php.do("start", "r", "token")

	php.hold(3600)
	if impatient.Post("/v1/sessions/s/messages", Obj{"message": "refused"}).Refused(423, "lock_timeout").Header.Get("Retry-After") == "" {
		t.Error("423 has no Retry-After")
	}
	alice.Get("/v1/runs/r").Want(200)
	alice.With("Runctl-Workspace", "team:1").Post("/v1/runs", nil).Want(201)

	replica.AwaitMetric("runctl_requests_in_flight", 0)
	waiter := InBackground(func() *Reply { return alice.Post("/v1/sessions/s/messages", Obj{"message": "second"}) })
	replica.AwaitMetric("runctl_requests_in_flight", 1)
	php.do("enqueue", "r", "first")
	(<-waiter).Want(202)
	alice.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", "[first second]")
}

func TestAStaleMutexIsTakenOverAndItsHolderFenced(t *testing.T) {
	t.Parallel()
	env, _, alice := besidePHP(t, nil)
	php := startPeer(t, env)
	php.do("start", "r", "token")

	php.hold(-60)
	alice.Post("/v1/sessions/s/messages", Obj{"message": "ours"}).Want(202)
	if got := php.try("enqueue", "r", "late").Outcome; got != "lost" {
		t.Errorf("the old holder's write: %s", got)
	}
	php.do("enqueue", "r", "afresh")
	alice.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", "[ours afresh]")
}

func TestAWorkspacesMutexIsInTheMainSitesOptions(t *testing.T) {
	t.Parallel()
	env := fromDump(t, "multisite.sql")
	patient := env.Start(t)
	env.Config.Database.LockWait = 500 * time.Millisecond
	impatient := env.Start(t)
	for _, v := range recorded(t).Vectors.StateNames {
		if v.Multisite && v.Input != nil && v.Input.ID == "locked" {
			op := operation{BlogID: v.BlogID, Workspace: v.Input, Owner: &owner{"user", "2"}}
			setRow(env, v.LockName, `{"token":"t","expires_at":99999999999.5}`)
			op.caller(impatient.Client).Post("/v1/runs", nil).Refused(423, "lock_timeout")
			setRow(env, v.LockName, `{"token":"t","expires_at":1}`)
			id := op.caller(patient.Client).Post("/v1/runs", nil).Want(201).Text("run_id")
			if dig(t, stored(t, env, "wp_sitemeta", v.Name), "runs", id) == nil {
				t.Errorf("site %d's run is not in sitemeta", v.BlogID)
			}
		}
	}
}

// Each worker goes on until all have done their share, so the slowest does its
// whole share against the others' full load.
func TestPHPAndRunctlHammerOneRow(t *testing.T) {
	const share = 25
	env, _, alice := besidePHP(t, nil)
	alice.Post("/v1/runs", Obj{"run_id": "r", "session_id": "s"}).Want(201)

	type side struct {
		enqueue func(text string)
		claim   func() []string
	}
	var sides []side
	for range 2 {
		php := startPeer(t, env)
		sides = append(sides, side{
			func(text string) { php.do("enqueue", "r", text) },
			func() (texts []string) {
				for _, item := range php.do("claim", "", "") {
					texts = append(texts, item["message"].(string))
				}
				return texts
			},
		})
		replica := env.Start(t).As("user:2")
		for range 4 {
			sides = append(sides, side{
				func(text string) { replica.Post("/v1/sessions/s/messages", Obj{"message": text}).Want(202) },
				func() []string {
					return replica.Post("/v1/sessions/s/claim", nil).Want(200).Texts("messages.*.message")
				},
			})
		}
	}

	var workers sync.WaitGroup
	var done atomic.Int32
	sent, claimed := make([]int, len(sides)), make([][]string, len(sides))
	for i, s := range sides {
		workers.Go(func() {
			for int(done.Load()) < len(sides) && !t.Failed() {
				s.enqueue(fmt.Sprintf("%d %d é", i, sent[i]))
				sent[i]++
				if sent[i] == share {
					done.Add(1)
				}
				if sent[i]%3 == 0 {
					claimed[i] = append(claimed[i], s.claim()...)
				}
			}
		})
	}
	workers.Wait()
	if slices.Max(sent) > 25*share { // a fair mutex gives two or three times the share
		t.Errorf("a side was starved: the workers sent %v, and those at 0 and 5 are PHP", sent)
	}

	deliveries := map[string]int{}
	for _, texts := range append(claimed, sides[0].claim()) {
		next := map[int]int{}
		for _, text := range texts {
			var sender, n int
			if _, err := fmt.Sscan(text, &sender, &n); err != nil || n < next[sender] || !strings.HasSuffix(text, "é") {
				t.Errorf("%q is mangled, or was claimed after a later message", text)
			}
			next[sender] = n + 1
			deliveries[text]++
		}
	}
	for i, count := range sent {
		for n := range count {
			if text := fmt.Sprintf("%d %d é", i, n); deliveries[text] != 1 {
				t.Errorf("%q was claimed %d times", text, deliveries[text])
			}
		}
	}
}

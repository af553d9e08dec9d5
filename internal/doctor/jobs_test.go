package doctor_test

import (
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/config"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestWorkThatNobodyTakes(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		c := NewChat(t, env)
		c.Open("newer")
		env.Advance(-time.Hour)
		Submit(c.A, "s", secret)
		env.Advance(time.Hour)
		Submit(c.A, "newer", secret)
		expect(t, examine(t, env), "warning jobs site 1 has a session that has been ready for 1h0m")
		c.Take(secret, 1)
		expect(t, examine(t, env))
	})
}

func TestFailingWakes(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	WakeSite(t, env, http.NotFound)
	c := NewChat(t, env)
	Submit(c.A, "s", secret)
	AwaitCause(t, c.A, "s", "wake_failing")
	c.ReplicaA.Stop()
	c.ReplicaB.Stop() // or their wakes would pass for doctor's writes
	expect(t, examine(t, env), "warning jobs answered 404")
}

func TestWakeSettings(t *testing.T) {
	t.Parallel()
	env, _ := site(t, "single-site.sql")
	env.Config.Wake.URL = "wordpress"
	expect(t, examine(t, env), "fault jobs needs the rows layout")
	env.Config.Layout = "rows"
	expect(t, examine(t, env))
	env.DB.MustExec("DELETE FROM wp_options WHERE option_name='home'")
	expect(t, examine(t, env), "fault jobs no option named home")
	env.Config.Wake = config.Wake{URL: "example.com/" + secret, Limit: 2}
	expect(t, examine(t, env), "fault jobs --wake-url must be")
}

func TestUnattendedMessages(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	c := NewChat(t, env)
	Submit(c.A, "s", secret)
	// An import leaves neither the owner's name nor an entry.
	name := column(t, env, "SELECT option_name FROM wp_options WHERE option_name LIKE 'runctl_head_%'")[0]
	stored := column(t, env, "SELECT option_value FROM wp_options WHERE option_name=?", name)[0]
	put(env, "wp_options", name, regexp.MustCompile(`,"(label|due)":"[^"]*"`).ReplaceAllString(stored, ""))
	env.DB.MustExec("DELETE FROM wp_options WHERE option_name LIKE 'runctl_due_%'")
	AwaitCause(t, c.ReplicaA.Client, "s", "unattended")
	expect(t, examine(t, env), "warning jobs left in 1 session")

	Submit(c.A, "s", "anyone there?")
	expect(t, examine(t, env))
	c.Take(secret, 1)
}

func TestQuarantineMakesJobsWorkAgain(t *testing.T) {
	t.Parallel()
	// fix has doctor find and quarantine a row. The replicas stop, since their wakes would pass for its writes.
	fix := func(t *testing.T, c *Chat, name string) *Chat {
		c.ReplicaA.Stop()
		c.ReplicaB.Stop()
		expect(t, examine(t, c.Env), "fault rows doctor --quarantine "+name)
		quarantine(t, c.Env, 0, name)
		expect(t, examine(t, c.Env), "warning rows 1 row in quarantine")
		return StartChat(t, c.Env)
	}
	t.Run("due", func(t *testing.T) {
		EachJobChat(t, func(t *testing.T, c *Chat) {
			Submit(c.A, "s", "hi")
			name := Corrupt(t, c.Env, "runctl_due_", `"s"`)
			c.NoJob()
			c = fix(t, c, name)
			c.Sweep(t)
			c.Take("hi", 1)
		})
	})
	t.Run("take", func(t *testing.T) {
		EachJobChat(t, func(t *testing.T, c *Chat) {
			take := func() Job { return Take(c.ReplicaA.With("Idempotency-Key", "k"), Obj{}) }
			Submit(c.A, "s", "first")
			Submit(c.A, "s", "second")
			take().End("completed")
			name := Corrupt(t, c.Env, "runctl_take_", `"s"`)
			take().Refused(409, "state_corrupt")
			c = fix(t, c, name)
			take().Want(201).Has("message.message", "second")
		})
	})
	t.Run("wakes", func(t *testing.T) {
		EachRows(t, func(t *testing.T, env *Env) {
			inbox := HoldWakes(t, env)
			c := NewChat(t, env)
			Submit(c.A, "s", "first")
			inbox.Take(t, c.ReplicaA.Client).End("completed")
			name := Corrupt(t, env, "runctl_wakes_", "limit")
			Submit(c.A, "s", "second")
			c = fix(t, c, name)
			inbox.Take(t, c.ReplicaA.Client).Has("message.message", "second")
		})
	})
}

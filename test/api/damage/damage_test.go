// Package damage_test gives each field of each kind of row a wrong value, and calls the server on it.
package damage_test

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/record"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestAJobWithNoAttemptIsCorruptAlone(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "hello")
		job := c.Take("hello", 1)
		c.Env.DB.MustExec(`UPDATE wp_options SET option_value=REPLACE(option_value,'"attempt":1','"attempt":0') WHERE option_name LIKE 'runctl_run_%'`)
		c.Env.Advance(time.Hour)
		c.Open("other")
		Submit(c.A, "other", "next")
		c.Take("next", 1)
		c.A.Get(job.Path).Refused(409, "state_corrupt")
	})
}

func TestTheScenesHaveEveryKindOfRow(t *testing.T) {
	t.Parallel()
	// These are not records. The tests of the store and of leases damage them.
	covered := []record.Kind{record.Lock, record.Quarantine, "lease"}
	for _, s := range scenes {
		covered = append(covered, s.kinds...)
	}
	for _, kind := range catalog.Kinds() {
		if !slices.Contains(covered, kind) {
			t.Errorf("no scene damages a row of the kind %s", kind)
		}
	}
}

// failure matches the lines of a log that tell of a panic or a server error.
var failure = regexp.MustCompile(`.*(panic|"status":5\d\d).*`)

// damagedChat has one replica, whose replies may show a damaged value and so break openapi.yaml.
func damagedChat(t *testing.T, env *Env) *Chat {
	t.Helper()
	replica := env.Start(t)
	replica.Client = replica.WithoutContract()
	c := ChatOn(env, replica, replica)
	c.Open("s")
	return c
}

// A call may refuse a damaged row, or read it as it is. None may panic, fail otherwise, or hold up another session.
func TestNoStoredValueBreaksTheServer(t *testing.T) {
	t.Parallel()
	for _, s := range scenes {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			env := SQLite(t)
			env.Config.MaxAttempts = 2
			c, goOn := s.store(t, env)
			sound := readTable(t, env)
			random, logged := rand.New(rand.NewPCG(22, 1)), 0
			for _, kind := range s.kinds {
				for _, d := range damages(t, sound, kind, random) {
					rows := maps.Clone(sound)
					rows[d.row] = d.value
					writeTable(t, env, rows)
					goOn()
					outliveDeadlines(t, c)
					log := c.ReplicaA.Log()
					if failures := failure.FindAllString(log[logged:], -1); len(failures) > 0 {
						t.Errorf("with %s in a %s row: %s", d.name, kind, failures)
					}
					logged = len(log)
				}
			}
		})
	}
}

func outliveDeadlines(t *testing.T, c *Chat) {
	t.Helper()
	c.Env.Advance(time.Hour)
	defer c.Env.Advance(-time.Hour)
	c.A.Get("/v1/sessions/s/turns")
	Take(c.ReplicaA.Client, Obj{})
	c.ReplicaA.Get("/v1/sessions").Want(200)
	c.ReplicaA.Get("/v1/status")
	c.Open("other")
	c.A.Post("/v1/runs", Obj{"session_id": "other"}).Want(201)
	_, _ = c.ReplicaA.Server.Sweeper.Sweep(t.Context()) // it may report the row
	c.A.Delete("/v1/sessions/s")
}

func readTable(t *testing.T, env *Env) map[string]string {
	t.Helper()
	var rows []struct{ Name, Value string }
	if err := env.DB.Select(&rows, "SELECT option_name AS name, option_value AS value FROM wp_options"); err != nil {
		t.Fatal(err)
	}
	values := map[string]string{}
	for _, row := range rows {
		values[row.Name] = row.Value
	}
	return values
}

func writeTable(t *testing.T, env *Env, rows map[string]string) {
	t.Helper()
	tx := env.DB.MustBegin()
	tx.MustExec("DELETE FROM wp_options")
	for name, value := range rows {
		tx.MustExec("INSERT INTO wp_options (option_name,option_value,autoload) VALUES (?,?,'no')", name, value)
	}
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
}

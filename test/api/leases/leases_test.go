package leases_test

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/api/apitest"
)

const (
	tokenA = "token-of-holder-a"
	tokenB = "token-of-holder-b"
	// workerLock and generationKey are names that Data Machine shares.
	workerLock    = "datamachine_worker_runtime_lock"
	generationKey = "datamachine_schedule_generation_c13dd5c2c4767559b9fa1cde4568051d"
	aiPool        = "datamachine_pipeline_ai_lease_"
)

// loadDump returns an Env on a database that PHP filled, at the time it did.
func loadDump(t *testing.T, dump string) *Env {
	t.Helper()
	db := testdb.New(t)
	db.Load(t, dump)
	env := On(t, db)
	env.Config.Layout = "agents-api"
	env.Advance(time.Until(time.Unix(1798193058, 0)))
	return env
}

func pathOf(name string) string { return "/v1/leases/" + url.PathEscape(name) }

// acquire asks for a lease for ten minutes, and names the holder after its token.
func acquire(c *Client, name, token string) *Reply {
	return c.Post(pathOf(name)+"/acquire", Obj{"token": token, "holder": token[len(token)-1:], "ttl_seconds": 600})
}

func release(c *Client, name, token string) *Reply {
	return c.Post(pathOf(name)+"/release", Obj{"token": token})
}

func refresh(c *Client, name, token string, ttl int) *Reply {
	return c.Post(pathOf(name)+"/refresh", Obj{"token": token, "ttl_seconds": ttl})
}

func swap(c *Client, name, token, key string, expected any, value string) *Reply {
	return c.Post(pathOf(name)+"/swap", Obj{"token": token, "key": key, "expected": expected, "value": value})
}

// rowsLike returns the value of each option whose name matches a LIKE pattern.
func rowsLike(t *testing.T, env *Env, pattern string) map[string]string {
	t.Helper()
	var rows []struct{ Name, Value string }
	if err := env.DB.Select(&rows, "SELECT option_name AS name, option_value AS value FROM wp_options WHERE option_name LIKE ?", pattern); err != nil {
		t.Fatal(err)
	}
	values := map[string]string{}
	for _, row := range rows {
		values[row.Name] = row.Value
	}
	return values
}

func putRow(env *Env, name, value string) {
	env.DB.MustExec("REPLACE INTO wp_options (option_name, option_value, autoload) VALUES (?, ?, 'off')", name, value)
}

// phpLease is a row that another process wrote.
func phpLease(expires time.Time) string {
	return fmt.Sprintf(`a:3:{s:5:"token";s:16:"the-token-of-php";s:5:"owner";s:3:"php";s:10:"expires_at";i:%d;}`, expires.Unix())
}

func TestLeaseLife(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		c := env.Start(t).Client
		for _, name := range []string{"nightly/report 100% é🚀", workerLock} {
			path := pathOf(name)
			c.Get(path).Want(200).Has("status", "unlocked").Has("expires_at", nil).Has("fence", nil)
			release(c, name, tokenA).Want(204)
			refresh(c, name, tokenA, 60).Refused(409, "lease_lost")

			const metadata = `{"z":12345678901234567890,"a":{},"é":[]}`
			grant := c.Post(path+"/acquire", `{"ttl_seconds":600,"holder":"Zoë 🚀","metadata":`+metadata+`}`).Want(201).Has("name", name)
			token, fence, expires := grant.Text("token"), grant.Text("fence"), grant.Text("expires_at")
			c.Post(path+"/acquire", Obj{"token": token, "ttl_seconds": 9000}).Want(200).Has("fence", fence).Has("expires_at", expires)

			refusal := acquire(c, name, tokenB).Refused(423, "lease_held").Has("holder", "Zoë 🚀").Has("expires_at", expires)
			state := c.Get(path).Want(200).Has("status", "held").Has("holder", "Zoë 🚀").Has("fence", fence)
			if refusal.Header.Get("Retry-After") == "" || !strings.Contains(string(state.Body), metadata) {
				t.Errorf("no Retry-After in %v, or changed metadata in %s", refusal.Header, state.Body)
			}
			for _, reply := range []*Reply{
				refusal, state, c.Get("/v1/leases").Want(200),
				release(c, name, tokenB).Refused(409, "lease_lost"),
				release(c, name, strings.ToUpper(token)).Refused(409, "lease_lost"),
				refresh(c, name, tokenB, 60).Refused(409, "lease_lost"),
			} {
				if strings.Contains(string(reply.Body), token) {
					t.Errorf("a stranger saw the token in %s", reply.Body)
				}
			}

			refresh(c, name, token, 1).Want(200).Has("expires_at", expires)
			refresh(c, name, token, 3600).Want(200).Has("fence", fence)
			env.Advance(30 * time.Minute)
			c.Get(path).Has("status", "held")
			env.Advance(31 * time.Minute)
			c.Get(path).Has("status", "stale").Has("holder", "Zoë 🚀")
			refresh(c, name, token, 60).Refused(409, "lease_lost")
			release(c, name, tokenB).Want(204)
			c.Get(path).Has("status", "stale")

			acquire(c, name, tokenB).Want(201)
			c.Get(path).Has("holder", "b").Has("metadata", Obj{})
			release(c, name, tokenB).Want(204)
			release(c, name, tokenB).Want(204)
			c.Get(path).Has("status", "unlocked")
		}
		for _, from := range []string{"unlocked", "stale"} {
			if got := c.Metric(`runctl_lease_grants_total{from="` + from + `"}`); got != 2 {
				t.Errorf("%v grants of a lease that was %s were counted, want 2", got, from)
			}
		}
	})
}

func TestLeaseSwap(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		c := env.Start(t).Client
		for _, key := range []string{"cursor é", generationKey} {
			value := "/v1/values/" + url.PathEscape(key)
			swap(c, "l", tokenA, key, nil, "x").Refused(409, "lease_lost")
			acquire(c, "l", tokenA).Want(201)
			c.Get(value).Want(200).Has("key", key).Has("value", nil)
			swap(c, "l", tokenA, key, "", "x").Refused(409, "value_changed")
			swap(c, "l", tokenA, key, nil, "").Want(200)
			swap(c, "l", tokenA, key, nil, "x").Refused(409, "value_changed")
			swap(c, "l", tokenA, key, "", "Gén-A").Want(200)
			for _, alike := range []string{"gén-a", "Gen-A", "Gén-A "} {
				swap(c, "l", tokenA, key, alike, "x").Refused(409, "value_changed")
			}
			swap(c, "l", tokenA, key, "Gén-A", "Gén-A").Want(200)
			swap(c, "l", tokenB, key, "Gén-A", "x").Refused(409, "lease_lost")
			env.Advance(time.Hour)
			swap(c, "l", tokenA, key, "Gén-A", "x").Refused(409, "lease_lost")
			c.Get(value).Has("value", "Gén-A")
		}
		if got := rowsLike(t, env, generationKey)[generationKey]; got != "Gén-A" {
			t.Errorf("PHP would read the generation as %q", got)
		}
		acquire(c, "l", tokenA).Want(201)
		swap(c, "l", tokenA, generationKey, "Gén-A", `O:8:"stdClass":0:{}`).Refused(400, "invalid_request")
	})
}

func TestLeaseBadRequests(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	c := env.Start(t).Client
	for _, bad := range [][3]string{
		{"leases/l/acquire", `{}`, "ttl_seconds"},
		{"leases/l/acquire", `{"ttl_seconds":-1}`, "ttl_seconds"},
		{"leases/l/acquire", `{"ttl_seconds":9223372036854775807}`, "ttl_seconds"},
		{"leases/l/acquire", `{"ttl_seconds":5,"token":"short"}`, "token"},
		{"leases/l/acquire", `{"ttl_seconds":5,"wait_seconds":61}`, "wait_seconds"},
		{"leases/" + strings.Repeat("n", 256) + "/acquire", `{"ttl_seconds":5}`, "name"},
		{"leases/l/release", `{}`, "token"},
		{"leases/l/refresh", `{"token":"t"}`, "ttl_seconds"},
		{"leases/l/swap", `{"token":"t","key":"k"}`, "value"},
		{"slots/acquire", `{"ttl_seconds":5}`, "scopes"},
		{"slots/acquire", `{"ttl_seconds":5,"scopes":[ ]}`, "scopes"},
		{"slots/acquire", `{"ttl_seconds":5,"scopes":[null]}`, "scopes"},
		{"slots/acquire", `{"ttl_seconds":5,"scopes":[{"scope":"s","limit":0}]}`, "limit"},
		{"slots/acquire", `{"ttl_seconds":5,"scopes":[{"scope":"s","limit":1001}]}`, "limit"},
		{"slots/acquire", `{"ttl_seconds":5,"scopes":[{"scope":"s","limit":1},{"scope":"s","limit":2}]}`, "twice"},
	} {
		if detail := c.Post("/v1/"+bad[0], bad[1]).Refused(400, "invalid_request").Text("detail"); !strings.Contains(detail, bad[2]) {
			t.Errorf("%s: %q does not name %s", bad[1], detail, bad[2])
		}
	}
	c.Get("/v1/leases?cursor=siteurl").Refused(400, "invalid_request")
	c.Get("/v1/leases").Has("leases", []string{})

	c.As("user:2").Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	token := c.As("user:2").Post("/v1/tokens", Obj{"session_id": "s"}).Want(201).Text("token")
	browser := NewClient(t, c.URL, token)
	for _, route := range []string{"leases/l/acquire", "leases/l/refresh", "leases/l/release", "leases/l/swap", "slots/acquire"} {
		browser.Post("/v1/"+route, nil).Refused(403, "scope_forbidden")
	}
	for _, route := range []string{"leases", "leases/l", "values/k"} {
		browser.Get("/v1/"+route).Refused(403, "scope_forbidden")
	}
}

func TestLeaseEmptyRowIsFreeAndJunkIsKept(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		c := env.Start(t).Client
		for _, empty := range []string{"", "a:0:{}"} {
			putRow(env, workerLock, empty)
			acquire(c, workerLock, tokenA).Want(201)
		}
		acquire(c, "sound", tokenA).Want(201)
		for _, junk := range []string{"junk", `{"token":"t"}`, `a:1:{s:5:"token";s:99:"t";}`, `s:1:"x";`} {
			putRow(env, workerLock, junk)
			acquire(c, workerLock, tokenA).Refused(409, "state_corrupt")
			release(c, workerLock, tokenA).Refused(409, "state_corrupt")
			c.Get(pathOf(workerLock)).Refused(409, "state_corrupt")
			c.Get("/v1/leases").Want(200).Has("leases.*.name", []string{"sound"})
			if got := rowsLike(t, env, workerLock)[workerLock]; got != junk {
				t.Errorf("%q became %q", junk, got)
			}
		}
	})
}

func TestLeaseFencesGrow(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		a, b := env.Start(t), env.Start(t)
		for _, name := range []string{"private", workerLock} {
			last := 0
			take := func(r *Replica, after, token string) {
				t.Helper()
				fence := acquire(r.Client, name, token).Want(201).Int("fence")
				if fence <= last || fence >= 1<<53 {
					t.Errorf("%s, after %s: fence %d follows %d", name, after, fence, last)
				}
				last = fence
			}
			// From here on the clock is behind the last fence, and so cannot help.
			take(a, "nothing", tokenA)
			release(a.Client, name, tokenA).Want(204)
			env.Advance(-24 * time.Hour)
			take(b, "a release", tokenA)
			env.Advance(time.Hour)
			take(a, "a takeover", tokenB)
			env.Advance(time.Hour)
			take(a, "its own expiry", tokenB)
			release(a.Client, name, tokenB).Want(204)
			a.Stop()
			b.Stop()
			a, b = env.Start(t), env.Start(t)
			take(a, "a restart", tokenA)
			release(a.Client, name, tokenA).Want(204)

			env.Advance(env.Config.Retention + time.Hour)
			a.Sweep(t)
			if len(rowsLike(t, env, "runctl_fence%")) == 0 {
				t.Error("a fence was forgotten while it was within retention")
			}
			env.Advance(24 * time.Hour)
			a.Sweep(t)
			take(b, "a sweep", tokenA)
		}
	})
}

func TestLeaseRetention(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		r := env.Start(t)
		c := r.Client
		acquire(c, "orphan", tokenA).Want(201)
		env.DB.MustExec("DELETE FROM wp_options WHERE option_name LIKE 'runctl_fence%'")
		for _, name := range []string{"released", "stale", "long", workerLock, workerLock + "_php"} {
			acquire(c, name, tokenA).Want(201)
		}
		c.Post("/v1/slots/acquire", Obj{"scopes": []Obj{{"scope": "s", "limit": 2}}, "ttl_seconds": 600}).Want(201)
		swap(c, "released", tokenA, "key", nil, "kept").Want(200)
		release(c, "released", tokenA).Want(204)
		fence := refresh(c, "long", tokenA, 30*24*3600).Want(200).Text("fence")
		putRow(env, workerLock+"_php", phpLease(time.Now()))

		env.Advance(env.Config.Retention - time.Hour)
		r.Sweep(t)
		if got := c.Get("/v1/leases").Texts("leases.*.name"); len(got) != 5 {
			t.Errorf("within retention, listed %v", got)
		}
		env.Advance(2 * time.Hour)
		r.Sweep(t)
		c.Get("/v1/leases").Has("leases.*.name", []string{workerLock + "_php", "long"}).Has("leases.1.fence", fence)

		release(c, "long", tokenA).Want(204)
		r.Sweep(t)
		for name := range rowsLike(t, env, "runctl%") {
			if !strings.HasSuffix(name, "_guard") && name != "runctl_marker" && !strings.HasPrefix(name, "runctl_value_") {
				t.Errorf("%s outlived retention", name)
			}
		}
		c.Get("/v1/values/key").Has("value", "kept")
	})
}

func TestLeaseListPages(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		c := env.Start(t).Client
		prefixes := []string{aiPool, "datamachine_schedule_lock_", workerLock + "_", workerLock + "_-", "private "}
		want := make([]string, 205)
		Together(len(want), func(i int) {
			want[i] = fmt.Sprint(prefixes[i%len(prefixes)], i)
			acquire(c, want[i], tokenA).Want(201)
		})
		putRow(env, workerLock+"down", phpLease(time.Now())) // only looks like a lease
		release(c, want[0], tokenA).Want(204)

		var got []string
		for cursor, pages := "", 1; ; pages++ {
			page := c.Get("/v1/leases?cursor=" + cursor).Want(200)
			got = append(got, page.Texts("leases.*.name")...)
			cursor = page.Text("cursor")
			if cursor == "" || pages > 3 {
				if pages != 3 {
					t.Errorf("got %d pages, want 3", pages)
				}
				break
			}
		}
		slices.Sort(got)
		if want := slices.Sorted(slices.Values(want[1:])); !slices.Equal(got, want) {
			t.Errorf("listed %d leases, want %d: %v", len(got), len(want), got)
		}
	})
}

func TestLeasesBelongToTheirSite(t *testing.T) {
	t.Parallel()
	one := loadDump(t, "multisite.sql").Start(t).Client
	two := one.With("Runctl-Site", "2")
	one.Get(pathOf(workerLock)).Has("holder", "worker pid:4242 host:web1.example.test")
	two.Get("/v1/leases").Has("leases.*.holder", []string{"site two worker"})
	acquire(one.With("Runctl-Site", "99"), "l", tokenA).Refused(400, "invalid_site")

	acquire(one, "l", tokenA).Want(201)
	swap(two, "l", tokenA, "k", nil, "v").Refused(409, "lease_lost")
	acquire(two, "l", tokenB).Want(201)
	swap(two, "l", tokenB, "k", nil, "v").Want(200)
	one.Get("/v1/values/k").Has("value", nil)
	release(two, "l", tokenB).Want(204)
	one.Get(pathOf("l")).Has("status", "held")

	slots := Obj{"pool": aiPool, "scopes": []Obj{{"scope": "site", "limit": 3}}, "ttl_seconds": 60}
	one.Post("/v1/slots/acquire", slots).Refused(423, "slots_full")
	two.Post("/v1/slots/acquire", slots).Want(201)
}

func TestLeaseNamesReachNoOtherOption(t *testing.T) {
	t.Parallel()
	env := loadDump(t, "single-site.sql")
	putRow(env, "datamachine_settings", phpLease(time.Unix(1, 0)))
	putRow(env, workerLock+"down", phpLease(time.Unix(1, 0)))
	long := workerLock + "_" + strings.Repeat("x", 191-len(workerLock)-1)
	putRow(env, long, phpLease(time.Unix(1, 0)))
	c := env.Start(t).Client
	acquire(c, "guard", tokenA).Want(201)
	before := rowsLike(t, env, "%")
	if before["siteurl"] == "" {
		t.Fatal("the dump has no siteurl")
	}

	// The collation would take each of these for an option that exists.
	alike := []string{
		strings.ToUpper(workerLock), "datamachine_worker_runtime_lock_Publish", "datamachine_worker_runtime_lock_públish",
		workerLock + "\u200b", long + "y", strings.ToUpper(generationKey), generationKey + "\u200b", "%", "' OR ''='",
	}
	for _, name := range slices.Concat(alike, []string{"guard"}, slices.Collect(maps.Keys(before))) {
		shared := strings.HasPrefix(name, "datamachine_") && before[name] != "" && name != "datamachine_settings" && name != workerLock+"down"
		if name != "guard" && (!shared || name == generationKey) {
			c.Get(pathOf(name)).Want(200).Has("status", "unlocked")
			acquire(c, name, tokenB).Want(201)
			refresh(c, name, tokenB, 900).Want(200)
			release(c, name, tokenB).Want(204)
		}
		if name != generationKey {
			c.Get("/v1/values/"+url.PathEscape(name)).Want(200).Has("value", nil)
			swap(c, "guard", tokenA, name, nil, "written").Want(200)
		}
	}
	c.Post("/v1/slots/acquire", Obj{"pool": "siteurl", "scopes": []Obj{{"scope": "s", "limit": 1}}, "ttl_seconds": 60}).Want(201)

	for name, value := range rowsLike(t, env, "%") {
		if old, existed := before[name]; (existed && value != old) || (!existed && !strings.HasPrefix(name, "runctl_")) {
			t.Errorf("option %s changed from %q to %q", name, old, value)
		}
		delete(before, name)
	}
	if len(before) > 0 {
		t.Errorf("options were deleted: %v", before)
	}
}

package leases_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

func TestLeasesOfPHPAreRead(t *testing.T) {
	t.Parallel()
	for _, dump := range []string{"single-site.sql", "multisite.sql"} {
		t.Run(dump, func(t *testing.T) {
			t.Parallel()
			env := loadDump(t, dump)
			c := env.Start(t).Client
			list := c.Get("/v1/leases").Want(200).Has("leases.*.fence", make([]any, 9))
			for _, name := range list.Texts("leases.*.name") {
				want := "held"
				if name == workerLock+"_stale" {
					want = "stale"
				}
				c.Get(pathOf(name)).Has("status", want)
			}
			c.Get(pathOf(workerLock+"_publish")).Has("holder", "Zoë 🚀").Has("metadata.lane", "publish")
			c.Get(pathOf(aiPool+"98defd6ee70dfb1dea416cecdf391f58_2")).Has("metadata.job_id", 19)
			c.Get("/v1/values/"+generationKey).Has("value", rowsLike(t, env, generationKey)[generationKey])
			acquireSlots(c, aiPool, nil, Obj{"scope": "site", "limit": 3}).Refused(423, "slots_full").Has("active", 3)

			acquire(c, workerLock, tokenA).Refused(423, "lease_held")
			acquire(c, workerLock+"_stale", tokenA).Want(201)
			env.Advance(90 * time.Second)
			c.Get(pathOf(workerLock+"_publish")).Has("status", "stale")
			c.Get(pathOf(workerLock)).Has("status", "held")
		})
	}
}

func TestLeaseRowsAreWhatPHPWouldWrite(t *testing.T) {
	t.Parallel()
	php := testdb.Tool(t, "php")
	env := loadDump(t, "single-site.sql")
	c := env.Start(t).Client
	for lane, holder := range map[string]string{"plain": "web1", "none": "", "7": "123", "odd": "Zoë 🚀 \"q\";} \\ \x00 '"} {
		grant := c.Post(pathOf(workerLock+"_"+lane)+"/acquire", Obj{"holder": holder, "ttl_seconds": 60, "metadata": Obj{"f": 1.5}}).Want(201)
		if lane == "odd" {
			refresh(c, grant.Text("name"), grant.Text("token"), 600).Want(200)
		}
	}
	acquire(c, workerLock+"_stale", tokenA).Want(201)
	acquire(c, "private", tokenA).Want(201)
	acquireSlots(c, aiPool, nil, Obj{"scope": "site", "limit": 4}).Want(201)

	// PHP's own grant keeps all but its expiry when we refresh it.
	const slot = aiPool + "98defd6ee70dfb1dea416cecdf391f58_2"
	before := rowsLike(t, env, slot)[slot]
	expires, err := time.Parse(time.RFC3339, refresh(c, slot, strings.Split(before, `"`)[3], 9000).Want(200).Text("expires_at"))
	if err != nil {
		t.Fatal(err)
	}
	rows := rowsLike(t, env, "%lease%")
	maps.Copy(rows, rowsLike(t, env, workerLock+"%"))
	if want := strings.Replace(before, "i:1798193657;", fmt.Sprintf("i:%d;", expires.Unix()), 1); rows[slot] != want || want == before {
		t.Errorf("the refreshed row is %s, want %s", rows[slot], want)
	}

	input, err := json.Marshal(rows)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), php, "-r", `
		$again = fn (string $row): array => ['bytes' => serialize(unserialize($row)), 'fields' => implode(' ', array_keys(unserialize($row)))];
		echo json_encode(array_map($again, json_decode(stream_get_contents(STDIN), true)));`)
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.Output()
	var again map[string]struct{ Bytes, Fields string }
	if err := errors.Join(err, json.Unmarshal(output, &again)); err != nil || len(again) != 14 {
		t.Fatalf("php: %v: %d rows in %s", err, len(again), output)
	}
	for name, row := range rows {
		if again[name].Bytes != row {
			t.Errorf("%s: we wrote %q, and PHP writes %q", name, row, again[name].Bytes)
		}
		if strings.HasPrefix(name, workerLock) && again[name].Fields != again[workerLock].Fields {
			t.Errorf("%s has %s, and PHP's worker lock has %s", name, again[name].Fields, again[workerLock].Fields)
		}
	}
}

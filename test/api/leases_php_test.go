package api_test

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
			env := leaseDump(t, dump)
			c := env.Start(t).Client
			list := c.Get("/v1/leases").Want(200).Has("leases.*.fence", make([]any, 9))
			for _, name := range list.Texts("leases.*.name") {
				want := "held"
				if name == leaseWorker+"_stale" {
					want = "stale"
				}
				c.Get(leasePath(name)).Has("status", want)
			}
			c.Get(leasePath(leaseWorker+"_publish")).Has("holder", "Zoë 🚀").Has("metadata.lane", "publish")
			c.Get(leasePath(leaseAIPool+"98defd6ee70dfb1dea416cecdf391f58_2")).Has("metadata.job_id", 19)
			c.Get("/v1/values/"+leaseGeneration).Has("value", leaseRows(t, env, leaseGeneration)[leaseGeneration])
			leaseSlots(c, leaseAIPool, nil, Obj{"scope": "site", "limit": 3}).Refused(423, "slots_full").Has("active", 3)

			leaseTake(c, leaseWorker, leaseTokenA).Refused(423, "lease_held")
			leaseTake(c, leaseWorker+"_stale", leaseTokenA).Want(201)
			env.Advance(90 * time.Second)
			c.Get(leasePath(leaseWorker+"_publish")).Has("status", "stale")
			c.Get(leasePath(leaseWorker)).Has("status", "held")
		})
	}
}

func TestLeaseRowsAreWhatPHPWouldWrite(t *testing.T) {
	t.Parallel()
	php := testdb.Tool(t, "php")
	env := leaseDump(t, "single-site.sql")
	c := env.Start(t).Client
	for lane, holder := range map[string]string{"plain": "web1", "none": "", "7": "123", "odd": "Zoë 🚀 \"q\";} \\ \x00 '"} {
		grant := c.Post(leasePath(leaseWorker+"_"+lane)+"/acquire", Obj{"holder": holder, "ttl_seconds": 60, "metadata": Obj{"f": 1.5}}).Want(201)
		if lane == "odd" {
			leaseRefresh(c, grant.Text("name"), grant.Text("token"), 600).Want(200)
		}
	}
	leaseTake(c, leaseWorker+"_stale", leaseTokenA).Want(201)
	leaseTake(c, "private", leaseTokenA).Want(201)
	leaseSlots(c, leaseAIPool, nil, Obj{"scope": "site", "limit": 4}).Want(201)

	// PHP's own grant keeps all but its expiry when we refresh it.
	const slot = leaseAIPool + "98defd6ee70dfb1dea416cecdf391f58_2"
	before := leaseRows(t, env, slot)[slot]
	expires, err := time.Parse(time.RFC3339, leaseRefresh(c, slot, strings.Split(before, `"`)[3], 9000).Want(200).Text("expires_at"))
	if err != nil {
		t.Fatal(err)
	}
	rows := leaseRows(t, env, "%lease%")
	maps.Copy(rows, leaseRows(t, env, leaseWorker+"%"))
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
		if strings.HasPrefix(name, leaseWorker) && again[name].Fields != again[leaseWorker].Fields {
			t.Errorf("%s has %s, and PHP's worker lock has %s", name, again[name].Fields, again[leaseWorker].Fields)
		}
	}
}

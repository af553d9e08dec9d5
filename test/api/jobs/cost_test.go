package jobs_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout/due"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/testwait"
	. "github.com/runctl/runctl/test/api/apitest"
)

// addEntries puts n entries of one owner at the back of each site's ready ones. They lead to no session.
func addEntries(env *Env, owner string, sites, n int) {
	var values []string
	for site := range int64(sites) {
		for i := range n {
			values = append(values, fmt.Sprintf("('%s_%s%016x','','no')", due.NameAt(site+1, time.Now().Add(time.Minute)), owner, 1<<60+i))
		}
	}
	for chunk := range slices.Chunk(values, 5000) {
		env.DB.MustExec("INSERT INTO wp_options (option_name,option_value,autoload) VALUES " + strings.Join(chunk, ","))
	}
}

func TestTheWakerReadsNoBacklogWhileEveryPermitIsHeld(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy, site := ProxyDatabase(t, env), newReceiver(t, env)
	c := loneChat(t, env)
	submitToSessions(c, 2)
	site.next().take(c.ReplicaA.Client).Want(201)
	site.next().take(c.ReplicaA.Client).Want(201)
	addEntries(env, "aaaaaaaa", 50, 200)

	var looks atomic.Int32
	proxy.Intercept(func(packet string) storetest.Fate {
		if strings.Contains(packet, "paused") {
			looks.Add(1)
		}
		return storetest.Deliver
	})
	bytes := proxy.CountReplyBytes(func() { testwait.Until(t, "the waker to look", func() bool { return looks.Load() >= 5 }) })
	if each := bytes / int(looks.Load()); each > 5000 {
		t.Errorf("each look at the index reads %d bytes", each)
	}
}

func TestATakeAndAScrapeDoNotReadAWholeBacklog(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy := ProxyDatabase(t, env)
	c := loneChat(t, env)
	backlog(c.A, "s", 30)
	addEntries(env, due.Parse(RowNames(t, env, "due")[0]).Owner, 1, 12_000)
	c.ReplicaA.AwaitMetric(`runctl_jobs{state="ready"}`, 10_000)
	for range 15 {
		if bytes := proxy.CountReplyBytes(func() { c.Take("s", 1) }); bytes > 100_000 {
			t.Errorf("a take read %d bytes", bytes)
		}
	}
}

package fault

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// handoverRound gives a session to another owner while a message waits, or while its job
// is paused. The source is asked just before a change, and not with it, so nothing races.
func handoverRound(rig *Rig, n uint64) error {
	site, giveBack := rig.network.borrow()
	defer giveBack()
	r := newRound[struct{}](rig, n)
	r.site = site.id
	c := r.client("host")
	take := func() job {
		got := c.ask(request{path: "/v1/jobs/take", body: obj{}, site: r.site, key: r.id + c.fresh()})
		if got.doubted && got.status != http.StatusCreated {
			site.strays = append(site.strays, time.Now())
		}
		return got.job()
	}

	post := c.createSession(owner, r.id)
	defer c.prepare(r.erasure(r.id))
	c.prepare(r.sendTo(r.id, "hello"))
	var resume request
	if r.rand.IntN(3) > 0 {
		if j := take(); j.SessionID == r.id {
			pause := r.onSite(j.post("/pause", obj{}))
			pause.key = c.fresh()
			resume = r.as(owner, "/v1/runs/"+j.RunID+"/resume", obj{"pause_id": c.prepare(pause).Pause.ID})
		}
	}
	if resume.path != "" && r.rand.IntN(2) == 0 {
		resume.key = c.fresh()
		c.prepare(resume)
	}

	c.handOver(post)
	if resume.path != "" && resume.key == "" {
		if got := c.ask(resume); got.Code != "owner_forbidden" {
			return fmt.Errorf("the former owner's resume got %s", got.answer())
		}
	}
	if take().SessionID == r.id {
		return errors.New("a take got a job of a session that had changed hands")
	}
	return nil
}

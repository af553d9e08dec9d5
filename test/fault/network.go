package fault

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/runctl/runctl/internal/testdb"
)

// A network is the WordPress installation in a rig's database. Site 1 has most rounds,
// and site 2 the conversations. A take covers a whole site, so each round that takes
// borrows one of the others.
type network struct {
	spare    chan *spareSite
	lastPost atomic.Int64
}

type spareSite struct {
	id string
	// strays has the times of the takes whose outcome stayed unknown. A replica that was
	// frozen may yet apply one, to a later round's session.
	strays []time.Time
}

func (r *Rig) installNetwork() *network {
	cfg, err := mysql.ParseDSN(r.Databases[0])
	if err != nil {
		r.t.Fatal(err)
	}
	(&testdb.DB{Config: cfg}).Load(r.t, "multisite.sql")
	n, db := &network{spare: make(chan *spareSite, r.Rounds/2+1)}, r.replicas[0].direct
	n.lastPost.Store(1000) // past the dump's
	for id := 3; len(n.spare) < cap(n.spare); id++ {
		db.MustExec("INSERT IGNORE INTO wp_blogs (blog_id, site_id, domain, path) VALUES (?, 1, 'example.test', ?)", id, fmt.Sprintf("/%d/", id))
		for _, table := range []string{"options", "posts", "postmeta"} {
			db.MustExec(fmt.Sprintf("CREATE TABLE wp_%d_%s LIKE wp_%[2]s", id, table))
		}
		n.spare <- &spareSite{id: fmt.Sprint(id)}
	}
	return n
}

// borrow waits for a site on which no other round takes.
func (n *network) borrow() (site *spareSite, giveBack func()) {
	site = <-n.spare
	return site, func() { n.spare <- site }
}

// createSession gives an owner a session in the round's workspace, and returns the id
// of its post, if it has one.
func (c *client[S]) createSession(who, id string) (post int64) {
	if !c.rig.onWordPress() {
		c.prepare(c.as(who, "/v1/sessions", obj{"session_id": id}))
		return 0
	}
	post = c.rig.network.lastPost.Add(1)
	ownerType, ownerKey, _ := strings.Cut(who, ":")
	spaceType, spaceID, _ := strings.Cut(cmp.Or(c.workspace, "site:"+cmp.Or(c.site, "1")), ":")
	c.execute("INSERT IGNORE INTO "+c.table("posts")+" (ID, post_type) VALUES (?, 'agents_api_session')", post)
	c.execute("INSERT INTO "+c.table("postmeta")+" (post_id, meta_key, meta_value) VALUES (?,'_agents_api_session_id',?),"+
		"(?,'_agents_api_owner_type',?), (?,'_agents_api_owner_key',?), (?,'_agents_api_workspace_type',?), (?,'_agents_api_workspace_id',?)",
		post, id, post, ownerType, post, ownerKey, post, spaceType, post, spaceID)
	return post
}

// handOver gives a session's post to the stranger.
func (c *client[S]) handOver(post int64) {
	_, key, _ := strings.Cut(stranger, ":")
	c.execute("UPDATE "+c.table("postmeta")+" SET meta_value=? WHERE post_id=? AND meta_key='_agents_api_owner_key'", key, post)
}

func (r *round[S]) table(name string) string {
	if r.site == "" {
		return "wp_" + name
	}
	return "wp_" + r.site + "_" + name
}

// execute runs a statement that is safe to repeat, as WordPress would.
func (c *client[S]) execute(statement string, args ...any) {
	c.persist(statement, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		_, err := c.rig.pick(c.replica).direct.ExecContext(ctx, statement, args...)
		return err == nil
	})
}

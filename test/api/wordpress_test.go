package api_test

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

// A wpDump is a database that WordPress and the two plugins wrote, and what PHP
// says of it.
type wpDump struct {
	file     string
	Sessions []struct {
		Label string
		ID    string `json:"session_id"`
	}
	Decisions []phpDecision
}

func wpDumps(t *testing.T) (single, network wpDump) {
	t.Helper()
	var data struct {
		Single  wpDump `json:"single_site"`
		Network wpDump `json:"multisite"`
	}
	raw, err := os.ReadFile(filepath.Join(testdb.Root(), "testdata", "wordpress", "rows.json"))
	if err == nil {
		err = json.Unmarshal(raw, &data)
	}
	if err != nil {
		t.Fatal(err)
	}
	data.Single.file, data.Network.file = "single-site.sql", "multisite.sql"
	return data.Single, data.Network
}

// id returns the id of the session that has the label.
func (d wpDump) id(label string) string {
	for _, s := range d.Sessions {
		if s.Label == label {
			return s.ID
		}
	}
	panic("no session is labelled " + label)
}

// eachLayout runs test on a copy of the dump for each layout, with posts as the source.
func (d wpDump) eachLayout(t *testing.T, test func(*testing.T, *Env)) {
	for _, name := range []string{layout.RowsName, layout.AgentsAPIName} {
		t.Run(d.file+"/"+name, func(t *testing.T) {
			t.Parallel()
			db := testdb.New(t)
			db.Load(t, d.file)
			env := On(t, db)
			env.Config.Layout, env.Config.Sessions = name, "posts"
			test(t, env)
		})
	}
}

// ownerChecked makes the three calls that must ask the source, in an order in
// which they can all succeed.
func ownerChecked(c *Client, session string) []*Reply {
	path := "/v1/sessions/" + url.PathEscape(session)
	return []*Reply{
		c.Post("/v1/runs", Obj{"session_id": session}),
		c.Post(path+"/messages", Obj{"message": "probe"}),
		c.Post(path+"/claim", nil),
	}
}

func ownerAdmitted(c *Client, session string) {
	for i, reply := range ownerChecked(c, session) {
		reply.Want([]int{201, 202, 200}[i])
	}
}

func ownerRefused(c *Client, session string, status int, code string) {
	for _, reply := range ownerChecked(c, session) {
		reply.Refused(status, code)
	}
}

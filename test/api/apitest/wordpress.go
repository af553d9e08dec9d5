package apitest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

// A Dump is a database that WordPress and the two plugins wrote, and what PHP
// says of it.
type Dump struct {
	file     string
	Sessions []struct {
		Label string
		ID    string `json:"session_id"`
	}
	Decisions []PHPDecision
}

// Dumps returns the dumps of a single site and of a network.
func Dumps(t *testing.T) (single, network Dump) {
	t.Helper()
	var data struct {
		Single  Dump `json:"single_site"`
		Network Dump `json:"multisite"`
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

// ID returns the id of the session that has the label.
func (d Dump) ID(label string) string {
	for _, s := range d.Sessions {
		if s.Label == label {
			return s.ID
		}
	}
	panic("no session is labelled " + label)
}

// EachLayout runs test on a copy of the dump for each layout, with posts as the source.
func (d Dump) EachLayout(t *testing.T, test func(*testing.T, *servertest.Env)) {
	for _, name := range []string{layout.RowsName, layout.AgentsAPIName} {
		t.Run(d.file+"/"+name, func(t *testing.T) {
			t.Parallel()
			db := testdb.New(t)
			db.Load(t, d.file)
			env := servertest.On(t, db)
			env.Config.Layout, env.Config.Sessions = name, "posts"
			test(t, env)
		})
	}
}

// A PHPDecision is what PHP's owner check said to one call.
type PHPDecision struct {
	Store     string
	Site      int `json:"blog_id"`
	Owner     *struct{ Type, Key string }
	Workspace *struct {
		Type string `json:"workspace_type"`
		ID   string `json:"workspace_id"`
	}
	SessionID string `json:"session_id"`
	Allowed   bool
	Error     string
}

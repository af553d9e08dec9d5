package session_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/testdb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFingerprintsMatchPHP(t *testing.T) {
	var data struct {
		Vectors struct {
			Owners []struct {
				Owner       session.Owner
				RunControl  string `json:"run_control_fingerprint"`
				DataMachine string `json:"dm_owner_key_hash"`
			} `json:"owner_hashes"`
		}
	}
	raw, _ := os.ReadFile(filepath.Join(testdb.Root(), "testdata", "wordpress", "rows.json"))
	if err := json.Unmarshal(raw, &data); err != nil || len(data.Vectors.Owners) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range data.Vectors.Owners {
		// PHP also hashes an owner with no type, which we refuse.
		if got := v.Owner.Fingerprint(); got != v.RunControl && (v.Owner.Type != "" || v.RunControl == "") {
			t.Errorf("%q has the fingerprint %s, want %s", v.Owner, got, v.RunControl)
		}
		// What we clean up, we clean up as Data Machine does.
		text := v.Owner.Type + ":" + v.Owner.Key
		if parsed, err := session.ParseOwner(text); err == nil && parsed.String() != text && parsed.Fingerprint() != v.DataMachine {
			t.Errorf("%q became %q, which is not Data Machine's owner", text, parsed)
		}
	}
}

func TestParseOwnerAndWorkspace(t *testing.T) {
	longest := "a:" + strings.Repeat("k", session.MaxID)
	for text, want := range map[string]string{
		"user:7": "user:7", " USER : 7\t": "user:7", "site:https://Example.com": "site:https://Example.com",
		"a_b-1:访客 🙂": "a_b-1:访客 🙂", "user:\u00a07": "user:\u00a07", longest: longest,
		"": "", "7": "", "user:": "", ":7": "", "user: ": "", "us er:7": "", "to\u212aen:7": "",
		"user:7\x00": "", "user:a\nb": "", "user:\xff": "", longest + "k": "",
	} {
		owner, err := session.ParseOwner(text)
		if owner.String() != want || errors.Is(err, session.ErrInvalidOwner) != (want == "") {
			t.Errorf("owner %q: got %q, %v; want %q", text, owner, err, want)
		}
		workspace, err := session.ParseWorkspace(text)
		if workspace.String() != want || errors.Is(err, session.ErrInvalidWorkspace) != (want == "") {
			t.Errorf("workspace %q: got %q, %v; want %q", text, workspace, err, want)
		}
	}
	if _, err := session.ParseWorkspace("1a:b"); err == nil {
		t.Error("a workspace's type began with a digit")
	}
}

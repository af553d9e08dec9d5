package compat_test

import (
	"encoding/hex"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/testdb"
)

// In gbk, big5 and sjis, the last byte of 中 takes a backslash after it for its second.
const awkward = `中's "И" \ é`

const workerLock = "/v1/leases/datamachine_worker_runtime_lock"

func connectingIn(charset string) func(*Env) {
	return func(env *Env) { env.Config.Database.DB = withParam(env.Config.Database.DB, "charset="+charset) }
}

func TestTextRoundTripsInEveryCharset(t *testing.T) {
	t.Parallel()
	var charsets []string
	err := testdb.New(t).Select(&charsets, "SELECT CHARACTER_SET_NAME FROM information_schema.CHARACTER_SETS"+
		" WHERE CHARACTER_SET_NAME NOT IN ('ucs2','utf16','utf16le','utf32','swe7')") // WordPress's SQL cannot be written in these
	if err != nil || len(charsets) < 30 {
		t.Fatalf("the server has the charsets %v: %v", charsets, err)
	}
	for _, charset := range charsets {
		for _, name := range []string{layout.RowsName, layout.AgentsAPIName} {
			if name == layout.RowsName && charset != "gbk" && charset != "sjis" { // its rows are ASCII
				continue
			}
			t.Run(charset+"/"+name, func(t *testing.T) {
				t.Parallel()
				env := MySQL(t)
				connectingIn(charset)(env)
				env.Config.Layout = name
				if charset == "sjis" && name == layout.AgentsAPIName {
					if _, err := env.TryStart(t); err == nil || !strings.Contains(err.Error(), "cp932") {
						t.Errorf("got %v, want a refusal that names the fix", err)
					}
					return
				}
				writer, reader := env.Start(t).As("user:2"), env.Start(t).As("user:2")
				session := "/v1/sessions/" + url.PathEscape(awkward)
				writer.Post("/v1/sessions", Obj{"session_id": awkward}).Want(201)
				writer.Post("/v1/runs", Obj{"session_id": awkward, "run_id": "r", "metadata": Obj{awkward: Obj{}}}).Want(201)
				writer.Post(session+"/messages", Obj{"message": awkward}).Want(202)
				reader.Get("/v1/runs/r").Has("session_id", awkward).Has("metadata", Obj{awkward: Obj{}})
				reader.Post(session+"/claim", nil).Has("messages.*.message", []string{awkward})

				for _, lease := range []string{"/v1/leases/ours", workerLock} {
					token := awkward + awkward
					writer.Post(lease+"/acquire", Obj{"holder": awkward, "token": token, "ttl_seconds": 60}).Want(201)
					reader.Post(lease+"/refresh", Obj{"token": token, "ttl_seconds": 90}).Want(200)
					reader.Get(lease).Has("holder", awkward)
					reader.Post(lease+"/release", Obj{"token": token}).Want(204)
				}
			})
		}
	}
}

func TestPHPReadsWhatWeWriteInItsCharset(t *testing.T) {
	t.Parallel()
	for _, charset := range []string{"gbk", "big5", "cp1251", "latin1", "utf8"} {
		t.Run(charset, func(t *testing.T) {
			t.Parallel()
			env, _, alice := besidePHP(t, connectingIn(charset))
			php := startPeerIn(t, env, charset)
			php.do("start", "r", "t")
			alice.Post("/v1/sessions/s/messages", Obj{"message": awkward}).Want(202)
			if claimed := php.do("claim", "", ""); len(claimed) != 1 || claimed[0]["message"] != awkward {
				t.Errorf("PHP claimed %q", claimed)
			}
		})
	}
}

func TestSessionOfWordPressIsFoundInGBK(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	db.Load(t, "single-site.sql")
	db.MustExec("UPDATE wp_datamachine_chat_sessions SET session_id=? WHERE session_id='a8fed3d6-2f15-4a30-b680-73b638cef421'", awkward)
	db.MustExec("UPDATE wp_postmeta SET meta_value=? WHERE meta_value='e2b42c7b-7700-46db-81d1-e124df711bf0'", awkward)
	for _, source := range []string{"posts", "table"} {
		env := On(t, db)
		connectingIn("gbk")(env)
		env.Config.Layout, env.Config.Sessions = layout.RowsName, source
		alice := env.Start(t).As("user:2")
		alice.Post("/v1/runs", Obj{"session_id": awkward}).Want(201)
		alice.Post("/v1/runs", Obj{"session_id": `中' OR 1=1 -- `}).Refused(403, "owner_forbidden")
	}
}

func TestCallersTextIsNeverQuotedInSQL(t *testing.T) {
	t.Parallel()
	const text = "callers-text"
	db := testdb.New(t)
	db.Load(t, "single-site.sql")
	proxy := storetest.NewProxy(t, db.Config)
	var inHex atomic.Int32
	proxy.InterceptRaw(func(statement string) storetest.Fate {
		if strings.Contains(statement, text) {
			t.Errorf("sent %.300q", statement)
		}
		if strings.Contains(statement, hex.EncodeToString([]byte(text))) {
			inHex.Add(1)
		}
		return storetest.Deliver
	})
	cfg := proxy.Config.Clone()
	cfg.InterpolateParams = true // which an operator's DSN may ask for
	for _, source := range []string{"posts", "table"} {
		env := On(t, db)
		env.Config.Database.DB, env.Config.Layout, env.Config.Sessions = cfg.FormatDSN(), layout.AgentsAPIName, source
		alice := env.Start(t).As("user:2")
		alice.Post("/v1/runs", Obj{"session_id": text}).Refused(403, "owner_forbidden")
		alice.Post("/v1/runs", Obj{"run_id": text + source, "metadata": Obj{"a": text}}).Want(201)
		alice.Post(workerLock+"_"+text+source+"/acquire", Obj{"holder": text, "ttl_seconds": 60}).Want(201)
		alice.Get("/v1/leases?cursor=datamachine_worker_runtime_lock_" + text).Want(200)
	}
	if inHex.Load() < 8 {
		t.Errorf("only %d statements had the text in hex", inHex.Load())
	}
}

// withDBCharset has the Env's replicas take their charset from a wp-config.php.
func withDBCharset(t *testing.T, env *Env, charset string) {
	t.Helper()
	env.Config.CreateTable, env.Config.Sessions, env.Config.Database.WPConfig = false, "builtin", filepath.Join(t.TempDir(), "wp-config.php")
	if err := os.WriteFile(env.Config.Database.WPConfig, []byte("<?php $table_prefix = 'wp_'; define('DB_CHARSET', '"+charset+"');"), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOtherSpellingsOfUTF8AreReadAsPHPReadsThem(t *testing.T) {
	t.Parallel()
	server := testdb.Private(t, "--character-set-server=latin1")
	for spelling, holdsEmoji := range map[string]bool{"UTF8": false, "utf8mb3": true} {
		t.Run(spelling, func(t *testing.T) {
			// The first release wrote these through utf8mb4, whatever the spelling.
			env := On(t, testdb.NewOn(t, server.DSN("")))
			env.Config.CreateTable, env.Config.Layout = true, layout.AgentsAPIName
			released := env.Start(t)
			alice := released.As("user:2")
			alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
			alice.Post("/v1/runs", Obj{"session_id": "s"}).Want(201)
			alice.Post("/v1/sessions/s/messages", Obj{"message": "é 🚀"}).Want(202)
			alice.Post("/v1/leases/l/acquire", Obj{"holder": "é 🚀", "token": "a-token-of-some-length", "ttl_seconds": 60}).Want(201)
			released.Stop()
			env.DB.MustExec(`UPDATE wp_options SET option_value=REPLACE(option_value,'"v":3','"v":1') WHERE option_name='runctl_marker'`)

			withDBCharset(t, env, spelling)
			alice = env.Start(t).As("user:2")
			alice.Post("/v1/leases/l/refresh", Obj{"token": "a-token-of-some-length", "ttl_seconds": 90}).Want(200)
			alice.Get("/v1/leases/l").Has("holder", "é 🚀")
			alice.Post("/v1/sessions/s/messages", Obj{"message": "é 日本"}).Want(202)
			want := []any{"é 🚀", "é 日本"}
			if reply := alice.Post("/v1/sessions/s/messages", Obj{"message": "🚀"}); holdsEmoji {
				reply.Want(202)
				want = append(want, "🚀")
			} else if detail := reply.Refused(400, "invalid_request").Text("detail"); !strings.HasPrefix(detail, "message: ") {
				t.Errorf("the field is not named in %q", detail)
			}
			var got []any
			for _, message := range startPeerIn(t, env, spelling).do("claim", "", "") {
				got = append(got, message["message"])
			}
			if !slices.Equal(got, want) {
				t.Errorf("PHP claimed %q, want %q", got, want)
			}
		})
	}
}

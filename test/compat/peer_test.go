package compat_test

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

// besidePHP starts a replica on the agents-api layout of an empty database, and
// returns a client for user:2, who owns session "s".
func besidePHP(t *testing.T, configure func(*Env)) (*Env, *Replica, *Client) {
	t.Helper()
	env := MySQL(t)
	env.Config.Layout = layout.AgentsAPIName
	if configure != nil {
		configure(env)
	}
	replica := env.Start(t)
	alice := replica.As("user:2")
	alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	return env, replica, alice
}

// A peer is testdata/peer.php, which works on user:2's session "s".
type peer struct {
	t   *testing.T
	in  *json.Encoder
	out *json.Decoder
}

type answer struct {
	Outcome string
	Claimed []Obj
}

func startPeer(t *testing.T, env *Env) *peer {
	t.Helper()
	return startPeerIn(t, env, "utf8mb4")
}

// startPeerIn starts a peer for a site with that DB_CHARSET.
func startPeerIn(t *testing.T, env *Env, charset string) *peer {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	php := testdb.Tool(t, "php")
	if exec.Command(php, "-r", "exit(extension_loaded('mysqli') ? 0 : 1);").Run() != nil {
		testdb.Missing(t, "PHP's mysqli extension")
	}
	cfg, err := mysql.ParseDSN(env.Config.Database.DB)
	must(err)
	where := Obj{"username": cfg.User, "password": cfg.Passwd, "database": cfg.DBName}
	if cfg.Net == "unix" {
		where["socket"] = cfg.Addr
	} else {
		host, port, err := net.SplitHostPort(cfg.Addr)
		must(err)
		where["hostname"] = host
		where["port"], err = strconv.Atoi(port)
		must(err)
	}

	cmd := exec.Command(php, "-d", "display_errors=stderr", "testdata/peer.php", charset)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	must(err)
	out, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	t.Cleanup(func() {
		in.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("peer.php: %v", err)
		}
	})
	p := &peer{t, json.NewEncoder(in), json.NewDecoder(out)}
	must(p.in.Encode(where))
	return p
}

func (p *peer) send(command Obj) (a answer) {
	p.t.Helper()
	err := p.in.Encode(command)
	if err == nil {
		err = p.out.Decode(&a)
	}
	if err != nil {
		p.t.Errorf("peer.php: %v", err)
	}
	return a
}

// try makes one change: start, with a token; finish, with a status; enqueue,
// with a message; cancel; or claim.
func (p *peer) try(op, runID, text string) answer {
	p.t.Helper()
	return p.send(Obj{"op": op, "run": runID, "text": text, "session": "s", "owner": "user:2"})
}

// do is try for a change that must be committed.
func (p *peer) do(op, runID, text string) []Obj {
	p.t.Helper()
	a := p.try(op, runID, text)
	if a.Outcome != "ok" {
		p.t.Errorf("PHP's %s: %s", op, a.Outcome)
	}
	return a.Claimed
}

// hold takes the mutex and reads the row. The next change writes it.
func (p *peer) hold(seconds int) {
	p.t.Helper()
	if a := p.send(Obj{"op": "hold", "ttl": seconds}); a.Outcome != "ok" {
		p.t.Errorf("PHP's hold: %s", a.Outcome)
	}
}

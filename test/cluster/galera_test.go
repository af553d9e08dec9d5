//go:build linux

package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

const provider = "/usr/lib/galera/libgalera_smm.so"

// A node is one MariaDB of the cluster. All four of its listeners are on loopback.
type node struct {
	name, dir             string
	addr, group, ist, sst string
	db                    *sqlx.DB
	kill                  func()
}

type galera []*node

func startGalera(t *testing.T) galera {
	if _, err := os.Stat(provider); err != nil {
		t.Fatalf("install galera-4: %v", err)
	}
	_ = mysql.SetLogger(&mysql.NopLogger{}) // nodes are down on purpose
	dir, err := os.MkdirTemp("", "galera")  // short, since it holds sockets
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	var g galera
	for _, name := range []string{"a", "b", "c"} {
		n := &node{name: name, dir: filepath.Join(dir, name), addr: proc.FreeAddr(t), group: proc.FreeAddr(t), ist: proc.FreeAddr(t), sst: proc.FreeAddr(t)}
		n.db = sqlx.MustOpen("mysql", "root@tcp("+n.addr+")/")
		t.Cleanup(func() { _ = n.db.Close() })
		n.kill = func() {}
		t.Cleanup(func() {
			n.kill() // whichever process it has by then
			if log, _ := os.ReadFile(filepath.Join(n.dir, "server.log")); t.Failed() {
				t.Logf("the end of node %s's log:\n%s", n.name, log[max(len(log)-3000, 0):])
			}
		})
		if err := os.MkdirAll(filepath.Join(n.dir, "data"), 0o700); err != nil {
			t.Fatal(err)
		}
		g = append(g, n)
	}
	run(t, testdb.Tool(t, "mariadb-install-db"), "--no-defaults", "--datadir="+filepath.Join(g[0].dir, "data"), "--tmpdir="+g[0].dir,
		"--innodb-log-file-size=32M", "--auth-root-authentication-method=normal", "--skip-test-db")
	if user := nodeUser(); user != nil {
		run(t, "chown", "-R", fmt.Sprint(user.Uid), dir)
	}
	g.start(t, g[0], "--wsrep-new-cluster")
	g.start(t, g[1])
	g.start(t, g[2])
	g[0].db.MustExec("CREATE USER haproxy@localhost, haproxy@'127.0.0.1'")
	return g
}

// nodeUser is nobody if we are root, since rsync's daemon would be.
func nodeUser() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	return &syscall.Credential{Uid: 65534, Gid: 65534}
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// start runs a node, and waits until it has caught up with the others.
func (g galera) start(t *testing.T, n *node, more ...string) {
	t.Helper()
	var peers []string
	for _, peer := range g {
		peers = append(peers, peer.group)
	}
	_, port, _ := net.SplitHostPort(n.addr)
	args := []string{
		"--no-defaults", "--datadir=" + filepath.Join(n.dir, "data"), "--tmpdir=" + n.dir, "--socket=" + filepath.Join(n.dir, "socket"),
		"--bind-address=127.0.0.1", "--port=" + port, "--max-connections=1000",
		"--innodb-log-file-size=32M", "--innodb-flush-log-at-trx-commit=2",
		"--binlog-format=ROW", "--innodb-autoinc-lock-mode=2",
		"--wsrep-on", "--wsrep-provider=" + provider, "--wsrep-cluster-name=" + filepath.Base(filepath.Dir(n.dir)),
		"--wsrep-cluster-address=gcomm://" + strings.Join(peers, ","), "--wsrep-node-name=" + n.name, "--wsrep-node-address=" + n.group,
		// A donor takes no writes while rsync copies it, and HAProxy comes to node a last.
		"--wsrep-sst-method=rsync", "--wsrep-sst-receive-address=" + n.sst, "--wsrep-sst-donor=a,",
		fmt.Sprintf("--wsrep-provider-options=gmcast.listen_addr=tcp://%s;ist.recv_addr=%[2]s;ist.recv_bind=%[2]s;gcache.size=32M", n.group, n.ist),
	}
	cmd := exec.Command(testdb.Tool(t, "mariadbd"), append(args, more...)...)
	cmd.Dir = n.dir
	n.kill = spawn(t, cmd, nodeUser(), filepath.Join(n.dir, "server.log"))
	n.awaitSynced(t)
}

func (n *node) awaitSynced(t *testing.T) {
	t.Helper()
	testwait.UntilWithin(t, clusterTimeout, "node "+n.name+" to join", func() bool { return n.status("wsrep_local_state_comment") == "Synced" })
}

func (g galera) awaitDatabase(t *testing.T, database string) {
	t.Helper()
	for _, n := range g {
		testwait.UntilWithin(t, clusterTimeout, "the database on node "+n.name, func() bool {
			_, err := n.db.Exec("SHOW CREATE DATABASE " + database)
			return err == nil
		})
	}
}

// status returns a status variable, or "" if the node does not answer.
func (n *node) status(name string) (value string) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = n.db.QueryRowContext(ctx, "SHOW STATUS LIKE '"+name+"'").Scan(&name, &value)
	return value
}

// lose kills a node, and waits until the others have agreed to go on without it.
func (g galera) lose(t *testing.T, lost *node) {
	t.Helper()
	lost.kill()
	g.awaitLoss(t, lost)
}

// isolate has a node drop all traffic with the others, while its clients still reach it.
// It waits until both sides have noticed.
func (g galera) isolate(t *testing.T, n *node) {
	t.Helper()
	n.db.MustExec("SET GLOBAL wsrep_provider_options='gmcast.isolate=1'")
	g.awaitLoss(t, n)
	testwait.UntilWithin(t, clusterTimeout, "node "+n.name+" to lose its quorum", func() bool { return n.status("wsrep_cluster_status") == "non-Primary" })
}

// reconnect ends a node's isolation, and waits until it has caught up.
func (n *node) reconnect(t *testing.T) {
	t.Helper()
	n.db.MustExec("SET GLOBAL wsrep_provider_options='gmcast.isolate=0'")
	n.awaitSynced(t)
}

func (g galera) awaitLoss(t *testing.T, lost *node) {
	t.Helper()
	testwait.UntilWithin(t, clusterTimeout, "the loss to be settled", func() bool {
		return !slices.ContainsFunc(g, func(n *node) bool {
			return n != lost && (n.status("wsrep_cluster_size") != "2" || n.status("wsrep_cluster_status") != "Primary")
		})
	})
}

// startHAProxy returns an address that leads to node c or, while that is down, to b.
func (g galera) startHAProxy(t *testing.T) string {
	check, err := filepath.Abs("testdata/galera-ready")
	if err != nil {
		t.Fatal(err)
	}
	addr, dir := proc.FreeAddr(t), t.TempDir()
	config := fmt.Sprintf(`global
  maxconn 500
  external-check
  insecure-fork-wanted

listen galera
  bind %s
  mode tcp
  timeout connect 2s
  timeout client 10m
  timeout server 10m
  option external-check
  external-check path %q
  external-check command %q
  default-server check inter 1s fall 2 rise 2 on-marked-down shutdown-sessions
  server c %s on-marked-up shutdown-backup-sessions
  server b %s backup
  server a %s backup
`, addr, os.Getenv("PATH"), check, g[2].addr, g[1].addr, g[0].addr)
	path := filepath.Join(dir, "haproxy.cfg")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(spawn(t, exec.Command(testdb.Tool(t, "haproxy"), "-db", "-f", path), nil, filepath.Join(dir, "haproxy.log")))
	db := sqlx.MustOpen("mysql", "root@tcp("+addr+")/")
	defer db.Close()
	testwait.UntilWithin(t, clusterTimeout, "HAProxy", func() bool { return db.Ping() == nil })
	return addr
}

// nodeBehind returns the name of the node that an address leads to, or "".
func nodeBehind(addr string) (name string) {
	db := sqlx.MustOpen("mysql", "root@tcp("+addr+")/?readTimeout=2s")
	defer db.Close()
	_ = db.Get(&name, "SELECT @@wsrep_node_name")
	return name
}

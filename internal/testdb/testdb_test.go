package testdb

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testwait"
)

func TestDatabasesAreSeparateAndDropped(t *testing.T) {
	observer := New(t)
	tables := func(database string) (n int) {
		t.Helper()
		if err := observer.Get(&n, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = ?", database); err != nil {
			t.Fatal(err)
		}
		return n
	}
	for _, dump := range []string{"single-site.sql", "multisite.sql"} {
		var name string
		t.Run(dump, func(t *testing.T) {
			db := New(t)
			db.Load(t, dump)
			name = db.Config.DBName
			// Left open, as by a test that fails.
			if _, err := db.MustBegin().Exec("UPDATE wp_options SET autoload = 'no'"); err != nil {
				t.Fatal(err)
			}
		})
		if n := tables(name) + tables(observer.Config.DBName); n != 0 {
			t.Errorf("%d tables are left after %s", n, dump)
		}
	}
}

func TestServerURL(t *testing.T) {
	cfg, err := parseServer("mysql://ann:p%40ss@db.example/ignored?tls=skip-verify")
	if want := "ann:p@ss@tcp(db.example:3306)/?tls=skip-verify"; err != nil || cfg.FormatDSN() != want {
		t.Errorf("got %v, %v; want %s", cfg, err, want)
	}
}

func TestServerKeepsCommitsAcrossAKill(t *testing.T) {
	t.Parallel()
	server, err := Start(Options{Binary: Tool(t, "mariadbd")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	db := NewOn(t, server.DSN(""))
	db.SetMaxIdleConns(0)
	db.MustExec("CREATE TABLE t (n INT)")
	db.MustExec("INSERT INTO t VALUES (7)")

	server.Kill()
	if db.Ping() == nil {
		t.Fatal("the server answers after Kill")
	}
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	var n int
	if err := db.Get(&n, "SELECT n FROM t"); err != nil || n != 7 {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestServerDiesWithItsParent(t *testing.T) {
	const role = "TESTDB_PARENT"
	if os.Getenv(role) != "" {
		server, err := Start(Options{})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(server.Addr)
		os.Exit(3)
	}
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tie a process to its parent")
	}
	t.Parallel()
	Tool(t, "mariadbd")
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), role+"=1", "TMPDIR="+t.TempDir())
	out, _ := parent.Output()
	addr := strings.TrimSpace(string(out))
	if parent.ProcessState.ExitCode() != 3 {
		t.Fatalf("the parent failed: %s", out)
	}
	// The port is free again once the server has gone.
	testwait.Until(t, "the server to exit with its parent", func() bool {
		l, err := net.Listen("tcp", addr)
		return err == nil && l.Close() == nil
	})
}

package testdb

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Options describe a private server. The zero value is a fast MariaDB.
type Options struct {
	// Binary is a mariadbd or mysqld. The default is the machine's mariadbd.
	Binary string
	// Durable keeps the server's own defaults for flushing and buffers. Without
	// it nothing is synced: commits survive Kill, but not a crash of the machine.
	Durable bool
	// Args are more options for the server, and override ours.
	Args []string
}

// A Server is a database process on a loopback port, with its data in a
// temporary folder. Its root account has no password. On Linux it dies with
// the process that started it. Its methods must not be called concurrently.
type Server struct {
	Addr string // host:port
	Dir  string // holds data/ and server.log

	binary  string
	args    []string
	process *os.Process
	exited  chan struct{}
}

const startTimeout = 3 * time.Minute

// Start creates a server and waits until it answers. The caller must Stop it.
func Start(opts Options) (_ *Server, err error) {
	s := &Server{}
	s.binary, err = LookPath(cmp.Or(opts.Binary, "mariadbd"))
	if err != nil {
		return nil, err
	}
	version, err := exec.Command(s.binary, "--no-defaults", "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", s.binary, err)
	}
	mariadb := bytes.Contains(version, []byte("MariaDB"))
	s.Dir, err = os.MkdirTemp("", "testdb")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()

	// Servers that share a tmpdir delete each other's temporary tables.
	base := []string{"--no-defaults", "--datadir=" + filepath.Join(s.Dir, "data"), "--tmpdir=" + s.Dir}
	if os.Geteuid() == 0 {
		base = append(base, "--user=root")
	}
	base = append(base, tuning(mariadb, opts.Durable)...)
	if err := s.initialize(mariadb, base); err != nil {
		return nil, err
	}

	// Another process may take the port between our finding it and the server's binding it.
	for range 3 {
		s.Addr, err = FreeAddr()
		if err != nil {
			return nil, err
		}
		_, port, _ := net.SplitHostPort(s.Addr)
		// The socket's path is relative to the data, since it must be short.
		s.args = slices.Concat(base, []string{"--bind-address=127.0.0.1", "--port=" + port, "--socket=server.sock", "--max-connections=1000"}, opts.Args)
		err = s.Restart()
		if err == nil {
			return s, nil
		} else if !strings.Contains(err.Error(), "Address already in use") {
			break
		}
	}
	return nil, err
}

func tuning(mariadb, durable bool) []string {
	var args []string
	if !mariadb {
		args = append(args, "--loose-mysqlx=OFF") // it would listen on a fixed port
	}
	if durable {
		return args
	}
	args = append(args, "--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0", "--innodb-flush-method=nosync", "--innodb-buffer-pool-size=64M")
	if mariadb {
		return append(args, "--innodb-log-file-size=32M", "--debug-no-sync")
	}
	return append(args, "--innodb-redo-log-capacity=32M", "--skip-log-bin")
}

func (s *Server) initialize(mariadb bool, base []string) error {
	cmd := exec.Command(s.binary, slices.Concat(base, []string{"--initialize-insecure"})...)
	if mariadb {
		install, err := exec.LookPath(filepath.Join(filepath.Dir(s.binary), "..", "bin", "mariadb-install-db"))
		if err != nil {
			install, err = LookPath("mariadb-install-db")
			if err != nil {
				return err
			}
		}
		// With --user, the script would change the owner of a system plugin's folder.
		args := slices.DeleteFunc(slices.Clone(base), func(arg string) bool { return arg == "--user=root" })
		cmd = exec.Command(install, append(args, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, out)
	}
	return nil
}

// FreeAddr returns a loopback host:port that nothing listens on. Another
// process may take it before the caller does.
func FreeAddr() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer l.Close()
	return l.Addr().String(), nil
}

// Pid returns the id of the running process.
func (s *Server) Pid() int { return s.process.Pid }

func (s *Server) config(database string) *mysql.Config {
	cfg := mysql.NewConfig()
	cfg.User, cfg.Net, cfg.Addr, cfg.DBName = "root", "tcp", s.Addr, database
	return cfg
}

// DSN returns root's go-sql-driver DSN for a database, which it does not
// create. The name may be empty.
func (s *Server) DSN(database string) string { return s.config(database).FormatDSN() }

// Restart kills the server if it is running, starts it on the same port and
// data, and waits until it answers.
func (s *Server) Restart() error {
	s.Kill()
	log, err := os.Create(filepath.Join(s.Dir, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.binary, s.args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// To Linux the parent is this thread, so it must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // it only ever ends by a signal or a failure, which the log explains
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	s.process, s.exited = cmd.Process, exited

	if err := s.await(); err != nil {
		s.Kill()
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("start %s: %w\n%s", s.binary, err, output)
	}
	return nil
}

// await waits for the server's own socket file before it tries the port, so
// that it never takes a stranger on that port for the server.
func (s *Server) await() error {
	deadline := time.After(startTimeout)
	for {
		_, err := os.Stat(s.Socket())
		if err == nil {
			err = execute(s.config(""), "DO 1")
			if err == nil {
				return nil
			}
		}
		select {
		case <-s.exited:
			return errors.New("the server exited")
		case <-deadline:
			return fmt.Errorf("no answer within %s: %w", startTimeout, err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Socket returns the path of the server's Unix socket.
func (s *Server) Socket() string { return filepath.Join(s.Dir, "data", "server.sock") }

// Kill ends the server with SIGKILL and waits until it has gone. Its data stays.
func (s *Server) Kill() {
	if s.process == nil {
		return
	}
	_ = s.process.Kill() // it may have exited already
	<-s.exited
	s.process = nil
	_ = os.Remove(s.Socket())
}

// Stop ends the server and deletes its data. It may be called again.
func (s *Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.Dir) // at worst, litter in the temporary folder
}

// Private starts a server of the kind that the test run uses, for one test.
func Private(t testing.TB, args ...string) *Server {
	t.Helper()
	if os.Getenv(Env) == "" {
		Missing(t, "a MySQL or MariaDB server (run make test, or set "+Env+")")
	}
	server, err := Start(Options{Binary: Tool(t, cmp.Or(os.Getenv("MYSQLD"), "mariadbd")), Args: args})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

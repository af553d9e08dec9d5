// Withdb runs a command with RUNCTL_TEST_DB naming a real database server,
// cleans up, and lists the suites that were skipped.
//
//	go run ./internal/testdb/withdb [-mysqld PATH] -- go test ./...
//
// Without -mysqld it uses the first of: RUNCTL_TEST_DB itself; a MariaDB
// container, if a Docker engine answers; the machine's mariadbd; Debian's
// mariadb-server, which it installs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/runctl/runctl/internal/testdb"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("withdb: ")
	mysqld := flag.String("mysqld", "", "start the mysqld or mariadbd at this `path`, and look for no other server")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: withdb [-mysqld PATH] -- command [argument...]")
	}
	if err := run(*mysqld, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(mysqld string, command []string) error {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	dsn, stop, err := find(ctx, mysqld)
	if err != nil {
		return err
	}
	defer stop()

	skips, err := os.CreateTemp("", "skips")
	if err != nil {
		return err
	}
	defer os.Remove(skips.Name())
	defer skips.Close()

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), testdb.Env+"="+dsn, testdb.SkipLogEnv+"="+skips.Name())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	err = cmd.Run()
	if err != nil {
		err = fmt.Errorf("%s: %w", command[0], err)
	}
	_, copyErr := skips.WriteTo(os.Stderr)
	return errors.Join(err, copyErr)
}

// find returns a server's DSN, and a function that ends it if it is ours.
func find(ctx context.Context, mysqld string) (dsn string, stop func(), err error) {
	if mysqld != "" {
		return startLocal(mysqld)
	}
	if dsn := os.Getenv(testdb.Env); dsn != "" {
		log.Printf("using the server in %s", testdb.Env)
		return dsn, func() {}, nil
	}
	if dockerAnswers(ctx) {
		dsn, stop, err := startContainer(ctx)
		if err == nil || ctx.Err() != nil {
			return dsn, stop, err
		}
		log.Printf("the container did not start: %v", err)
	}
	if _, err := testdb.LookPath("mariadbd"); err != nil {
		if err := installMariaDB(ctx); err != nil {
			return "", nil, fmt.Errorf("%w; install MariaDB, start Docker, or set %s", err, testdb.Env)
		}
	}
	return startLocal("mariadbd")
}

func startLocal(binary string) (dsn string, stop func(), err error) {
	server, err := testdb.Start(testdb.Options{Binary: binary, Args: []string{"--max-connections=2000"}})
	if err != nil {
		return "", nil, err
	}
	log.Printf("started %s on %s", binary, server.Addr)
	return server.DSN(""), server.Stop, nil
}

func installMariaDB(ctx context.Context) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("found no database server")
	}
	log.Print("found no database server, so installing Debian's mariadb-server with apt-get")
	cmd := exec.CommandContext(ctx, filepath.Join(testdb.Root(), ".ci", "apt-install"), "mariadb-server")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("install mariadb-server: %w", err)
	}
	return nil
}

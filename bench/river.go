package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/runctl/runctl/internal/testdb"
)

// A riverRival is River on a PostgreSQL with Debian's defaults, which sync every commit.
type riverRival struct{ pool *pgxpool.Pool }

func (l *lab) startRiver() (riverRival, error) {
	addr, err := l.startPostgres()
	if err != nil {
		return riverRival{}, err
	}
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, "postgres://postgres@"+addr+"/postgres?sslmode=disable&pool_max_conns=64")
	if err != nil {
		return riverRival{}, err
	}
	l.atEnd(pool.Close)
	for tries := 0; pool.Ping(ctx) != nil && tries < 100; tries++ { // it listens before it is ready
		time.Sleep(100 * time.Millisecond)
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err == nil {
		_, err = pool.Exec(ctx, "CREATE TABLE events (job bigint PRIMARY KEY, message text)")
	}
	return riverRival{pool}, err
}

func (l *lab) startPostgres() (addr string, err error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(found) == 0 {
		return "", errors.New("install Debian's postgresql")
	}
	dir, dirErr := os.MkdirTemp("", "runctl-bench-postgres")
	addr, err = testdb.FreeAddr()
	if err := errors.Join(dirErr, err, os.Chmod(dir, 0o777)); err != nil {
		return "", err
	}
	l.atEnd(func() { _ = os.RemoveAll(dir) })
	command := func(program string, args ...string) []string {
		args = append([]string{filepath.Join(found[0], program), "-D", filepath.Join(dir, "data")}, args...)
		if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
			return slices.Concat([]string{"setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"}, args)
		}
		return args
	}
	host, port, _ := net.SplitHostPort(addr)
	initdb, serve := command("initdb", "--username=postgres", "--auth=trust"), command("postgres", "-h", host, "-p", port, "-k", dir)
	if output, err := exec.Command(initdb[0], initdb[1:]...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("initdb: %w\n%s", err, output)
	}
	_, err = l.start(addr, serve[0], serve[1:]...)
	return addr, err
}

type riverMessage struct{ Session, Text string }

func (riverMessage) Kind() string { return "message" }

// wholeJobs is [workload.wholeJobs] with an INSERT as the event. River's workers are in
// this process, and it keeps no order within a session and checks no owner.
func (rival riverRival) wholeJobs(d time.Duration) (sample, error) {
	ctx, b, workers := context.Background(), newBacklog(), river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, j *river.Job[riverMessage]) error {
		_, err := rival.pool.Exec(ctx, "INSERT INTO events VALUES ($1, $2)", j.ID, filler)
		return err
	}))
	client, err := river.NewClient(riverpgxv5.New(rival.pool), &river.Config{
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: crowd}}, Workers: workers,
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 20 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return sample{}, err
	}
	completed, unsubscribe := client.SubscribeConfig(&river.SubscribeConfig{Kinds: []river.EventKind{river.EventKindJobCompleted}, ChanSize: 2 * maxBacklog})
	defer unsubscribe()
	go func() {
		for range completed {
			b.finish()
		}
	}()
	if err := client.Start(ctx); err != nil {
		return sample{}, err
	}
	s, err := b.measure(d, func(int) caller {
		return func(t *timer) error {
			return t.time(func() error {
				_, err := client.Insert(ctx, riverMessage{Session: sessionID(sessions), Text: filler}, nil)
				return err
			})
		}
	})
	return s, errors.Join(err, client.Stop(ctx))
}

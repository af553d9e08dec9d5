//go:build linux

package cluster

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/runctl/runctl/internal/store"
)

// testAbortedTransactions has each node add to the same rows, so that Galera keeps
// aborting transactions between their statements. Each table is a statement of its own.
func (g galera) testAbortedTransactions(t *testing.T) {
	const updates = 150
	g[0].db.MustExec("CREATE DATABASE aborts")
	g.awaitDatabase(t, "aborts")
	var stores []*store.Store
	for _, n := range g {
		cfg := mysql.NewConfig()
		cfg.User, cfg.Net, cfg.Addr, cfg.DBName = "root", "tcp", n.addr, "aborts"
		s, err := store.Open(t.Context(), store.Options{MySQL: cfg, LockWait: time.Minute, LockTTL: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.Close() })
		stores = append(stores, s)
	}
	var rows []store.Key
	for i := range 4 {
		table := store.Table{Name: fmt.Sprintf("wp_%d_options", i)}
		for _, s := range stores {
			if err := s.CreateTable(t.Context(), table); err != nil {
				t.Fatal(err)
			}
		}
		rows = append(rows, table.Key("runctl_tally"))
	}

	var nodes errgroup.Group
	for _, s := range stores {
		nodes.Go(func() (err error) {
			for i := 0; i < updates && err == nil; i++ {
				err = addToAll(t.Context(), s, rows)
			}
			return err
		})
	}
	if err := nodes.Wait(); err != nil {
		t.Fatal(err)
	}
	err := stores[0].View(t.Context(), rows, func(tx *store.Tx) error {
		for _, row := range rows {
			if value, _, _ := tx.Get(row); strings.Count(value, "x") != updates*len(g) {
				t.Errorf("%s has %d of %d updates", row, len(value), updates*len(g))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func addToAll(ctx context.Context, s *store.Store, rows []store.Key) error {
	return s.Update(ctx, rows[0].Table.Keys("runctl_lock_tally"), rows, func(tx *store.Tx) error {
		for _, row := range rows {
			value, _, err := tx.Get(row)
			if err == nil {
				err = tx.Put(row, store.Text(value+"x"))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

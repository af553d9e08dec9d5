package store_test

import (
	"database/sql/driver"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"modernc.org/sqlite"

	"github.com/runctl/runctl/internal/store"
)

var visits atomic.Int64

func init() {
	sqlite.MustRegisterScalarFunction("visit", 1, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return visits.Add(1), nil
	})
}

func fillSQLite(db *sqlx.DB, rows int) {
	db.MustExec("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i<?)"+
		" INSERT INTO wp_options (option_name,option_value) SELECT printf('runctl_row_%08d',i), '' FROM n", rows)
}

func walk(t testing.TB, st *store.Store, table store.Table) (rows int) {
	err := st.Walk(t.Context(), table, "runctl_row_", func(page []store.Row) error {
		rows += len(page)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestWalkOnSQLiteVisitsEachRowOnce(t *testing.T) {
	const rows = 2000
	f := onSQLite(t)
	fillSQLite(f.db, rows)
	f.set(options.Key("runctl_row"), "before the prefix")
	f.set(options.Key("runctl_rowx"), "after it")
	f.db.MustExec("CREATE VIEW counted AS SELECT * FROM wp_options WHERE visit(option_name)")
	before := visits.Load()
	if got := walk(t, f.open().Store, store.Table{Name: "counted"}); got != rows || visits.Load()-before > rows+20 {
		t.Errorf("the walk gave %d rows of %d, and visited %d", got, rows, visits.Load()-before)
	}
}

func BenchmarkWalkOnSQLite(b *testing.B) {
	for _, rows := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "runctl.db")
			st, err := store.Open(b.Context(), store.Options{SQLite: path, LockWait: time.Second})
			if err != nil || st.CreateTable(b.Context(), options) != nil {
				b.Fatal("the database does not open", err)
			}
			defer st.Close()
			db := sqlx.MustOpen("sqlite", path)
			defer db.Close()
			fillSQLite(db, rows)
			for b.Loop() {
				walk(b, st, options)
			}
		})
	}
}

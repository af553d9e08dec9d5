package store_test

import (
	"database/sql/driver"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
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

// sessionStatus reads a counter of the store's only read connection.
func (r replica) sessionStatus(name string) int {
	var status []struct {
		Name  string `db:"Variable_name"`
		Value int    `db:"Value"`
	}
	r.f.ok(r.Select(r.f.Context(), &status, "SHOW SESSION STATUS LIKE '"+name+"'"))
	return status[0].Value
}

func oneReader(o *store.Options) { o.Connections = store.MinConnections }

// fill adds rows named runctl_row_00000 and so on.
func (f *fixture) fill(rows int, value func(i int) string) {
	for first := 0; first < rows; first += 1000 {
		var args []any
		for i := first; i < min(rows, first+1000); i++ {
			args = append(args, fmt.Sprintf("runctl_row_%05d", i), value(i))
		}
		f.db.MustExec("INSERT INTO wp_options (option_name,option_value) VALUES (?,?)"+strings.Repeat(",(?,?)", len(args)/2-1), args...)
	}
}

func TestWalkTransfersLargeRowsOnce(t *testing.T) {
	t.Parallel()
	const rows, size = 24, 1_000_000
	f := onMySQL(t)
	for i := range rows {
		f.db.MustExec("INSERT INTO wp_options (option_name,option_value) VALUES (?,REPEAT('x',?))", fmt.Sprint("runctl_row_", i), size)
	}
	r := f.open(oneReader)
	before, walked := r.sessionStatus("Bytes_sent"), 0
	f.ok(r.Walk(f.Context(), options, "runctl_row_", func(page []store.Row) error {
		if len(page) > 5 {
			t.Errorf("a page holds %d MB", len(page))
		}
		for _, row := range page {
			walked += len(row.Value)
		}
		return nil
	}))
	if sent := r.sessionStatus("Bytes_sent") - before; walked != rows*size || sent > (rows+1)*size {
		t.Errorf("the walk gave %d bytes of %d, and the server sent %d", walked, rows*size, sent)
	}
}

func TestWalkContainingKeepsOnlyRowsWithTheText(t *testing.T) {
	everywhere(t, func(f *fixture) {
		const text = `a_%"b`
		values := map[int]string{
			0: text, 4999: "<" + text + ">", 5000: text + strings.Repeat("large", 10_000), 5100: text,
			1: `A_%"B`, 2: `axy"b`,
		}
		f.fill(5101, func(i int) string { return values[i] })
		var got, want []store.Row
		for _, i := range []int{0, 4999, 5000, 5100} {
			want = append(want, store.Row{Key: options.Key(fmt.Sprintf("runctl_row_%05d", i)), Value: values[i]})
		}
		f.ok(f.open().WalkContaining(f.Context(), options, "runctl_row_", text, func(page []store.Row) error {
			got = append(got, page...)
			return nil
		}))
		if !slices.Equal(got, want) {
			f.Errorf("got %.40v", got)
		}
	})
}

func TestCountReadsNoMoreThanItsLimit(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.fill(1000, func(int) string { return "" })
		r := f.open(oneReader)
		counts, err := r.Count(f.Context(), options, 20, "runctl_row_", "runctl_row_0000", "runctl_none_")
		if err != nil || !slices.Equal(counts, []int{20, 10, 0}) {
			f.Errorf("counted %v, %v", counts, err)
		}
		if !r.Embedded() && r.sessionStatus("Handler_read_next") > 60 {
			f.Errorf("it read %d rows", r.sessionStatus("Handler_read_next"))
		}
	})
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

package store_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/store"
)

func TestValuesKeepTheirBytes(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		for _, value := range []string{"", " ", "a", "A", "a ", `\'"?%_\\`, "'; COMMIT; --", "nul\x00\x1a\r\n", "é 日本 🚀", "007", "1e3"} {
			f.ok(r.update(lockA, func(tx *store.Tx) error {
				_ = tx.PutIfUnchanged(rowB, store.Text(value))
				_ = put(rowC, value)(tx)
				return put(rowA, value)(tx)
			}))
			for _, key := range []store.Key{rowA, rowB, rowC} {
				f.holds(key, value)
				if got := r.read(key); got != value {
					f.Errorf("read %q, want %q", got, value)
				}
			}
		}
	})
}

// lazy is a value whose size the store learns only when it commits.
type lazy string

func (l lazy) Encode() string { return string(l) }

func TestRowsNearAndPastThePacketLimit(t *testing.T) {
	t.Parallel()
	f := onHostile(t) // its limit is small
	r := f.open()
	// Escaping doubles each of these characters.
	near := func(c string) string { return strings.Repeat(c, r.MaxPacket()-8192) }
	past := strings.Repeat("x", r.MaxPacket()+1)

	for _, value := range []string{near("'"), near(`\`)} {
		f.ok(r.update(lockA, func(tx *store.Tx) error {
			_ = tx.PutIfUnchanged(rowB, store.Text(value))
			return put(rowA, value)(tx)
		}))
		if r.read(rowA) != value || r.read(rowB) != value {
			t.Fatal("a row near the limit came back changed")
		}
	}

	release := r.gather()
	text := r.start(lockA, put(rowA, past))
	encoded := r.start(lockB, func(tx *store.Tx) error { return tx.Put(rowB, lazy(past)) })
	small := r.start(lockC, add(rowC, "small"))
	release()
	f.fails(<-text, store.ErrTooLarge)
	f.fails(<-encoded, store.ErrTooLarge)
	f.ok(<-small)
	f.holds(rowA, near(`\`))
	f.holds(rowB, near(`\`))
	f.holds(rowC, "small")
}

func TestCharsets(t *testing.T) {
	const text = "é 日本 🚀"
	servers(t, func(f *fixture) {
		for _, c := range []struct {
			column, connection string
			want               error
		}{
			{"utf8mb4", "utf8mb4", nil},
			{"utf8mb3", "utf8mb4", store.ErrUnstorable},
			{"latin1", "latin1", nil},
			{"utf8mb4", "latin1", nil},
			{"latin1", "utf8mb4", store.ErrUnstorable},
		} {
			f.Logf("a %s column on a %s connection", c.column, c.connection)
			f.db.MustExec("DELETE FROM wp_options")
			f.db.MustExec("ALTER TABLE wp_options CONVERT TO CHARACTER SET " + c.column)
			r := f.open(func(o *store.Options) { o.Charset = c.connection })
			f.ok(r.update(lockA, put(rowA, "é")))

			release := r.gather()
			// Pinning makes the server compare text in this charset too.
			wide := r.start(lockA, func(tx *store.Tx) error { return tx.PutIfUnchanged(rowA, store.Text(text)) })
			plain := r.start(lockB, add(rowB, "plain"))
			release()
			f.fails(<-wide, c.want)
			f.ok(<-plain)
			f.fails(r.update(lockC, put(rowC, text)), c.want)

			want := text
			if c.want != nil {
				want = "é"
			}
			var asWordPressReads string
			f.ok(f.db.Get(&asWordPressReads, "SELECT CAST(CONVERT(option_value USING "+c.connection+") AS BINARY) FROM wp_options WHERE option_name=?", rowA.Name))
			if got := r.read(rowA); got != want || asWordPressReads != want {
				f.Errorf("we read %q and WordPress %q, want %q", got, asWordPressReads, want)
			}
			f.holds(rowB, "plain")
			f.ok(r.Close())
		}
	})
}

func TestSitemetaWithDuplicateRows(t *testing.T) {
	servers(t, func(f *fixture) {
		f.db.MustExec("CREATE TABLE wp_sitemeta (meta_id bigint PRIMARY KEY AUTO_INCREMENT, site_id bigint NOT NULL," +
			" meta_key varchar(255), meta_value longtext, KEY meta_key (meta_key(191)), KEY site_id (site_id)) ENGINE=InnoDB")
		f.db.MustExec("INSERT INTO wp_sitemeta VALUES (7,1,'state','later'), (3,1,'state','first'), (1,2,'state','theirs'), (9,1,'state_null',NULL)")
		network := store.Table{Name: "wp_sitemeta", Network: 1}
		state, r := network.Key("state"), f.open()
		rowsAre := func(want ...string) {
			f.Helper()
			var got []string
			f.ok(f.db.Select(&got, "SELECT CONCAT(site_id,' ',meta_value) FROM wp_sitemeta WHERE meta_key='state' ORDER BY meta_id"))
			if !slices.Equal(got, want) {
				f.Errorf("the rows are %q, want %q", got, want)
			}
		}

		page, err := r.Scan(f.Context(), network, "state", "", 10)
		if want := []store.Row{{Key: state, Value: "first"}, {Key: network.Key("state_null")}}; err != nil || !slices.Equal(page, want) {
			f.Errorf("scanned %v, %v; want %v", page, err, want)
		}
		f.ok(r.update(lockA, add(state, "+")))
		rowsAre("2 theirs", "1 first+", "1 first+")
		f.ok(r.update(lockA, func(tx *store.Tx) error { return tx.Delete(state) }))
		rowsAre("2 theirs")
		f.ok(r.update(lockA, add(state, "new")))
		rowsAre("2 theirs", "1 new")
	})
}

// This is what indexing plugins make of the table.
func TestRearrangedKeys(t *testing.T) {
	servers(t, func(f *fixture) {
		f.db.MustExec("ALTER TABLE wp_options ADD UNIQUE KEY option_id (option_id), DROP PRIMARY KEY, ADD PRIMARY KEY (option_name), DROP KEY option_name")
		r := f.open()
		f.ok(r.update(lockA, add(rowA, "1")))
		f.ok(r.update(lockA, add(rowA, "2")))
		f.holds(rowA, "12")
		f.ok(r.update(lockA, func(tx *store.Tx) error {
			tx.DeleteMutex(lockA)
			return tx.DeleteIfUnchanged(rowA)
		}))
		f.holds(rowA, absent)
		f.holds(lockA, absent)
	})
}

func TestUnsafeTableIsRefusedWithItsMend(t *testing.T) {
	t.Parallel()
	for mend, damage := range map[string]string{"ENGINE=InnoDB": "ENGINE=MyISAM", "ADD UNIQUE KEY": "DROP KEY option_name"} {
		on(t, damage, onMySQL, func(f *fixture) {
			f.db.MustExec("ALTER TABLE wp_options " + damage)
			r := f.open()
			for _, err := range []error{r.CheckTable(f.Context(), options), r.update(lockA, put(rowA, "unsafe"))} {
				if err == nil || !strings.Contains(err.Error(), mend) {
					f.Errorf("got %v, want an error that says %s", err, mend)
				}
			}
			f.holds(rowA, absent)
		})
	}
}

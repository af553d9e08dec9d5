package sweep_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/sweep"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/wordpress"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSweeper returns a replica's sweeper for a network of two sites.
func newSweeper(t *testing.T, db *testdb.DB, tasks ...sweep.Task) *sweep.Sweeper {
	t.Helper()
	st, err := store.Open(t.Context(), store.Options{MySQL: db.Config, LockWait: time.Minute, LockTTL: time.Minute})
	must(t, err)
	t.Cleanup(func() { st.Close() })
	install, err := wordpress.Open(t.Context(), st, wordpress.Config{Prefix: "wp_"})
	must(t, err)
	return sweep.New(sweep.Config{Store: st, Install: install, Leases: lease.New(st, nil, nil), Tasks: tasks, Retention: time.Hour, Log: zerolog.Nop()})
}

func network(t *testing.T) *testdb.DB {
	t.Parallel()
	db := testdb.New(t)
	db.Load(t, "multisite.sql")
	return db
}

func TestOneSitesFailureSparesNoOther(t *testing.T) {
	var swept []int64
	errBroken := errors.New("broken")
	_, err := newSweeper(t, network(t), func(_ context.Context, pass layout.Pass) error {
		site := pass.Site
		swept = append(swept, site.ID)
		if site.ID == 1 {
			return errBroken
		}
		return nil
	}).Sweep(t.Context())
	if !errors.Is(err, errBroken) || !strings.Contains(err.Error(), "site 1") || len(swept) != 2 {
		t.Errorf("swept the sites %v, with the error %v", swept, err)
	}
}

func TestOneReplicaSweepsAtATime(t *testing.T) {
	db := network(t)
	second, ledMeanwhile := newSweeper(t, db), false
	led, err := newSweeper(t, db, func(ctx context.Context, _ layout.Pass) (err error) {
		ledMeanwhile, err = second.Sweep(ctx)
		return err
	}).Sweep(t.Context())
	ledAfter, errAfter := second.Sweep(t.Context())
	if err != nil || errAfter != nil || !led || ledMeanwhile || !ledAfter {
		t.Errorf("the first led: %v (%v); the second meanwhile: %v, and afterwards: %v (%v)", led, err, ledMeanwhile, ledAfter, errAfter)
	}
}

// A rule's contract: garbage is judged again under its mutex, and a corrupt row
// is reported and left.
func TestRuleDeletesOnlyWhatIsStillGarbage(t *testing.T) {
	db := network(t)
	for name, value := range map[string]string{"old": "garbage", "live": "live", "touched": "garbage", "corrupt": "corrupt"} {
		db.MustExec("INSERT INTO wp_2_options (option_name,option_value) VALUES (?,?)", lease.ValueKind.Prefix()+name, value)
	}
	rule := record.Rule[string]{
		Kind: lease.ValueKind,
		Decode: func(key store.Key, value string) (*string, error) {
			if value == "corrupt" {
				return nil, store.Corrupt(key, "is junk")
			}
			return &value, nil
		},
		Related: func(store.Key, *string) []store.Key { // it runs between the walk's read and the second look
			db.MustExec("UPDATE wp_2_options SET option_value='live' WHERE option_name=?", lease.ValueKind.Prefix()+"touched")
			return nil
		},
		Mutex:   func(key store.Key, _ *string) store.Key { return record.Lock.Key(key.Table, "of_no_row") },
		Garbage: func(_ *store.Tx, _ store.Key, value *string) (bool, error) { return *value == "garbage", nil },
	}
	var deleted, skipped int
	_, err := newSweeper(t, db, func(ctx context.Context, pass layout.Pass) error {
		err := record.Collect(ctx, pass.Pass, rule)
		deleted, skipped = deleted+pass.Deleted(), skipped+len(pass.Skipped())
		return err
	}, func(ctx context.Context, pass layout.Pass) error {
		pass.Layout = rows.New(pass.Store, pass.Site.Home())
		return catalog.Collect(ctx, pass)
	}).Sweep(t.Context())
	must(t, err)
	var left string
	must(t, db.Get(&left, "SELECT GROUP_CONCAT(option_name ORDER BY option_name) FROM wp_2_options WHERE option_name LIKE 'runctl%' AND option_name NOT LIKE '%guard'"))
	if want := "runctl_value_corrupt,runctl_value_live,runctl_value_touched"; left != want || deleted != 1 || skipped != 1 {
		t.Errorf("%d deleted and %d skipped, leaving %s; want 1, 1 and %s, with no mutex", deleted, skipped, left, want)
	}
}

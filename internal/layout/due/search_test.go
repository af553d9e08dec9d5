package due

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/testdb"
)

func indexOf(t *testing.T, entries []Entry) Index {
	t.Helper()
	st, err := store.Open(t.Context(), store.Options{MySQL: testdb.New(t).Config, LockWait: time.Minute, LockTTL: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = st.Close() })
	ix := Index{Store: st, Table: store.Table{Name: "wp_options"}}
	if err := st.CreateTable(t.Context(), ix.Table); err != nil {
		t.Fatal(err)
	}
	err = st.Update(t.Context(), []store.Key{ix.mutex()}, nil, func(tx *store.Tx) error {
		for _, e := range entries {
			if err := record.Insert(tx, ix.Key(e), Row{Session: "s"}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return ix
}

func TestOldestFindsTheFirstOfEverySite(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var all []Entry
	position := map[string]int{}
	for site := range int64(40) {
		for _, continues := range []bool{true, false} {
			for i := range []int{0, 1, 1, 3, 7, 100}[random.IntN(6)] {
				e := Entry{Phase: chat.Ready, Site: site + 1, At: time.Unix(2e9+int64(i), 0), Continues: continues}.named()
				all, position[e.Name] = append(all, e), i
			}
		}
	}
	ix := indexOf(t, all)
	for _, n := range []int{1, 7, 50} {
		page, err := ix.Oldest(t.Context(), n)
		if err != nil {
			t.Fatal(err)
		}
		found := map[string]int{}
		for _, e := range page.Due() {
			found[e.Name]++
		}
		for _, e := range all {
			if times := found[e.Name]; times > 1 || (times == 0 && position[e.Name] < n) || !IsName(e.Name) {
				t.Errorf("the first %d have %s %d times", n, e.Name, times)
			}
		}
		if n == 1 && len(found) > len(all)/2 {
			t.Errorf("it read %d of %d entries", len(found), len(all))
		}
	}
}

func TestWalkOverdueVisitsEveryDeadlineThatHasCome(t *testing.T) {
	t.Parallel()
	var all []Entry
	for phase, n := range map[chat.Phase]int{chat.Running: 2*overduePage + 1, chat.Paused: overduePage, chat.Manual: 1} {
		for range n {
			all = append(all, Entry{Phase: phase, Site: 1, At: time.Unix(1e9, 0)}.named(), Entry{Phase: phase, Site: 1, At: never}.named())
		}
	}
	visited := 0
	err := indexOf(t, all).WalkOverdue(t.Context(), func(page []Entry) bool {
		visited += len(page)
		return true
	})
	if err != nil || visited != len(all)/2 {
		t.Errorf("it visited %d of %d, with the error %v", visited, len(all)/2, err)
	}
}

package lease

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/watch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var options = store.Table{Name: "wp_options"}

// vector decodes one list of the answers that PHP gave.
func vector[T any](t *testing.T, name string) (cases []T) {
	t.Helper()
	raw, err := os.ReadFile(filepath.Join(testdb.Root(), "testdata", "wordpress", "rows.json"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Vectors map[string]json.RawMessage }
	if err := json.Unmarshal(raw, &file); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(file.Vectors[name], &cases); err != nil || len(cases) == 0 {
		t.Fatalf("vectors.%s has no cases: %v", name, err)
	}
	return cases
}

func TestStatusIsPHPs(t *testing.T) {
	t.Parallel()
	for _, c := range vector[struct {
		Payload json.RawMessage
		TTL     int
		Now     int64
		Status  Status
	}](t, "lease_status") {
		value, err := phpserial.FromJSON(c.Payload)
		if err != nil {
			t.Fatal(err)
		}
		// PHP calls text unlocked and then can never take it. We name the fault.
		if text, ok := value.(string); ok {
			if err := CheckRow(store.Row{Key: options.Key(workerLock), Value: text}); !errors.Is(err, store.ErrCorrupt) {
				t.Errorf("%s: got %v, want corrupt", c.Payload, err)
			}
			continue
		}
		fields, err := decodePayload(options.Key(workerLock), phpserial.Marshal(value))
		for _, fraction := range []int64{0, 999_999_999} {
			if got := fields.status(time.Unix(c.Now, fraction), c.TTL); err != nil || got != c.Status {
				t.Errorf("%s at %d.%d: got %s, %v, want %s", c.Payload, c.Now, fraction, got, err, c.Status)
			}
		}
	}
}

func TestNamesArePHPs(t *testing.T) {
	t.Parallel()
	shared := func(name string) {
		t.Helper()
		if row := rowsOf(options, name).row; row != options.Key(name) {
			t.Errorf("lease %s is kept in %s", name, row)
		}
	}
	for _, c := range vector[struct{ Name string }](t, "worker_lock_names") {
		shared(c.Name)
	}
	for _, c := range vector[struct {
		Prefix, Scope, Name string
		Slot                int
	}](t, "slot_names") {
		if got := SlotName(c.Prefix, c.Scope, c.Slot); got != c.Name {
			t.Errorf("slot %d of %q is %s, want %s", c.Slot, c.Scope, got, c.Name)
		}
		shared(c.Name)
	}
	for _, c := range vector[map[string]string](t, "provider_scopes") {
		if got := SlotName(slotPrefix, c["scope"], 1); got != c["slot_1"] {
			t.Errorf("slot 1 of %q is %s, want %s", c["scope"], got, c["slot_1"])
		}
	}
	for _, c := range vector[struct {
		Lock       string `json:"lock_option"`
		Generation string `json:"generation_option"`
	}](t, "schedule_names") {
		shared(c.Lock)
		if row := valueKey(options, c.Generation); row != options.Key(c.Generation) {
			t.Errorf("value %s is kept in %s", c.Generation, row)
		}
	}
}

func TestExpiryRoundsUp(t *testing.T) {
	t.Parallel()
	for nanos, want := range map[int64]int64{0: 1030, 1000: 1031, 999_999_000: 1031} {
		if got := expiryAfter(time.Unix(1000, nanos), 30); got != want {
			t.Errorf("30 s after 1000 s and %d ns is %d, want %d", nanos, got, want)
		}
	}
}

func TestLinesAreFirstComeFirstServed(t *testing.T) {
	t.Parallel()
	var l waitQueues
	a, b := options.Key("a"), options.Key("b")
	var turns [4]<-chan struct{}
	var leave [4]func()
	for i, rows := range [][]store.Key{{a, b}, {b, a}, {a, b}, {a}} {
		turns[i], leave[i] = l.join(rows)
	}
	want := func(state string) {
		t.Helper()
		var got strings.Builder
		for _, turn := range turns {
			select {
			case <-turn:
				got.WriteByte('y')
			default:
				got.WriteByte('n')
			}
		}
		if got.String() != state {
			t.Errorf("turns are %s, want %s", &got, state)
		}
	}
	want("ynny")
	leave[1]()
	want("ynny")
	leave[0]()
	want("ynyy")
	leave[2]()
	leave[3]()
	if len(l.waiting) != 0 {
		t.Errorf("%d queues are left", len(l.waiting))
	}
}

func TestOneLeaderAtATime(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	replica := func(skew time.Duration) *Service {
		st, err := store.Open(t.Context(), store.Options{
			MySQL: db.Config, LockWait: 30 * time.Second, LockTTL: 30 * time.Second, Skew: func() time.Duration { return skew },
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = st.Close() })
		if err := st.CreateTable(t.Context(), options); err != nil {
			t.Fatal(err)
		}
		reg := prometheus.NewRegistry()
		return New(st, watch.New(st, reg), reg)
	}
	first, second, later := replica(0), replica(0), replica(time.Hour)
	leads := func(s *Service, duty string, want bool) {
		t.Helper()
		ran := false
		led, err := s.Lead(t.Context(), options, duty, 30, func(context.Context) error { ran = true; return nil })
		if led != want || ran != want || err != nil {
			t.Errorf("%s: led %t, ran %t, %v; want %t", duty, led, ran, err, want)
		}
	}

	failure := errors.New("the work failed")
	_, err := first.Lead(t.Context(), options, "sweeper", 30, func(ctx context.Context) error {
		leads(second, "sweeper", false)
		leads(second, "another duty", true)
		if l, err := second.Get(ctx, options, "sweeper"); l.Status != Unlocked {
			t.Errorf("a caller's lease of the duty's name is %s, %v", l.Status, err)
		}
		if leases, _, err := second.List(ctx, options, ""); len(leases) > 0 || err != nil {
			t.Errorf("listed %v, %v", leases, err)
		}
		leads(later, "sweeper", true) // to it, this leader died long ago
		return failure
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v, want the work's error", err)
	}
	leads(second, "sweeper", true)

	var left []string
	if err := db.Select(&left, "SELECT option_name FROM wp_options WHERE option_name NOT LIKE '%guard'"); len(left) > 0 || err != nil {
		t.Errorf("duties left %v, %v", left, err)
	}
}

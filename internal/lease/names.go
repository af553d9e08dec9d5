package lease

import (
	"crypto/md5" // Data Machine names its slots with MD5. Nothing rests on its strength.
	"fmt"
	"regexp"
	"strings"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// The prefixes of the options that are shared with Data Machine.
const (
	slotPrefix       = "datamachine_pipeline_ai_lease_"
	schedulePrefix   = "datamachine_schedule_lock_"
	workerLock       = "datamachine_worker_runtime_lock"
	generationPrefix = "datamachine_schedule_generation_"
)

// DefaultPool is the pool of slots that PHP does not see.
const DefaultPool = "slot_"

var (
	optionName = regexp.MustCompile(`^[a-z0-9_-]{1,191}$`)
	slotName   = regexp.MustCompile(`^(.*[0-9a-f]{32})_[0-9]+$`)
)

// SharedPrefixes returns the prefixes of the names of shared leases and values.
func SharedPrefixes() []string {
	return []string{slotPrefix, generationPrefix, schedulePrefix, workerLock}
}

// Shared reports whether a lease is kept under its own name, where Data Machine
// sees it. Any other name is hashed, and so can reach no other option.
func Shared(name string) bool {
	known := name == workerLock || strings.HasPrefix(name, workerLock+"_") ||
		strings.HasPrefix(name, slotPrefix) || strings.HasPrefix(name, schedulePrefix)
	return known && optionName.MatchString(name)
}

// SharedValue is [Shared] for the key of a fenced value.
func SharedValue(key string) bool {
	return strings.HasPrefix(key, generationPrefix) && optionName.MatchString(key)
}

// SlotName returns the name of the lease that is a scope's nth slot, from 1.
func SlotName(pool, scope string, n int) string {
	return fmt.Sprintf("%s%x_%d", pool, md5.Sum([]byte(scope)), n)
}

// leaseRows are the keys of the rows that make up one lease.
type leaseRows struct {
	name              string
	row, fence, mutex store.Key
}

func rowsOf(t store.Table, name string) leaseRows {
	hash := record.Hash("lease", name)
	p := leaseRows{name, Kind.Key(t, hash), FenceKind.Key(t, hash), record.Lock.Key(t, hash)}
	if Shared(name) {
		p.row = t.Key(name)
	}
	// A scope's slots share a mutex, so that choosing among them takes only one.
	if slot := slotName.FindStringSubmatch(name); slot != nil {
		p.mutex = record.Lock.Key(t, record.Hash("slots", slot[1]))
	}
	return p
}

func valueKey(t store.Table, key string) store.Key {
	if SharedValue(key) {
		return t.Key(key)
	}
	return ValueKind.Key(t, record.Hash("value", key))
}

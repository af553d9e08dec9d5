package doctor

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

const phpMutexPrefix = "_agents_api_run_lock_"

var (
	ownName   = regexp.MustCompile(`^` + store.Prefix + `(marker|[a-z_]+_[0-9a-f]{64}(_[0-9]+)?|backup_` + wordpress.StateName + `)$`)
	guardName = regexp.MustCompile(`^(` + store.Prefix + `|_agents_api_run_)[0az]_guard$`)
	stateName = regexp.MustCompile(`^` + wordpress.StateName + `(_workspace_[0-9a-f]{64})?$`)
	mutexName = regexp.MustCompile(`^(` + phpMutexPrefix + `|` + record.Lock.Prefix() + `)[0-9a-f]{64}$`)
)

// ofDataMachine reports whether a row is one of Data Machine's leases or generations.
func ofDataMachine(name string) bool { return lease.Shared(name) || lease.SharedValue(name) }

// isManaged reports whether a row is ours, or part of PHP's run control or leases.
func isManaged(name string) bool {
	return ownName.MatchString(name) || due.IsName(name) || guardName.MatchString(name) || stateName.MatchString(name) ||
		mutexName.MatchString(name) || ofDataMachine(name)
}

// walk visits the managed rows that belong to a site, a page at a time.
func walk(ctx context.Context, st *store.Store, site wordpress.Site, visit func([]store.Row) error) error {
	for _, table := range tablesOf(site) {
		for _, prefix := range append(lease.SharedPrefixes(), phpMutexPrefix, wordpress.StateName, store.Prefix) {
			err := st.Walk(ctx, table, prefix, func(page []store.Row) error {
				return visit(slices.DeleteFunc(page, func(row store.Row) bool { return !isManaged(row.Key.Name) }))
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// corruption completes a sentence that begins with a corrupt row's name. It is
// empty for a valid row.
func corruption(row store.Row) string {
	err := catalog.Check(row)
	if err == nil {
		return ""
	}
	_, predicate, _ := strings.Cut(err.Error(), row.Key.String()+" ")
	return strings.TrimSuffix(predicate, " (see runctl-server doctor)")
}

// fromLaterRelease reports whether a row only looks corrupt to this release.
func fromLaterRelease(row store.Row) bool {
	var envelope struct {
		V    int
		Name string
	}
	return json.Unmarshal([]byte(row.Value), &envelope) == nil && envelope.Name == row.Key.Name && envelope.V > record.Version
}

// missing returns the rows that those of a page need, and that neither exist nor
// have been quarantined.
func missing(ctx context.Context, st *store.Store, site wordpress.Site, page []store.Row) (lost []store.Key, err error) {
	needs := make([][]store.Key, len(page))
	for i, row := range page {
		needs[i] = catalog.Needs(site, row)
	}
	present, err := st.Digests(ctx, slices.Concat(needs...))
	if err != nil {
		return nil, err
	}
	for i, row := range page {
		absent := slices.DeleteFunc(needs[i], func(key store.Key) bool {
			_, ok := present[key]
			return ok
		})
		for keys := range slices.Chunk(absent, 400) {
			confirmed, err := stillMissing(ctx, st, site, row.Key, keys)
			if err != nil {
				return nil, err
			}
			lost = append(lost, confirmed...)
		}
	}
	return lost, nil
}

// stillMissing looks again, since a live replica may have deleted a row and the
// reference to it. The referrer is read last: what it needs then, it also needed
// when that was found missing.
func stillMissing(ctx context.Context, st *store.Store, site wordpress.Site, referrer store.Key, keys []store.Key) (lost []store.Key, err error) {
	prefetch := slices.Clone(keys)
	for _, key := range keys {
		prefetch = append(prefetch, record.QuarantineKey(key))
	}
	err = st.View(ctx, prefetch, func(tx *store.Tx) error {
		value, _, err := tx.Get(referrer)
		if err != nil {
			return err
		}
		needs := catalog.Needs(site, store.Row{Key: referrer, Value: value})
		for _, key := range keys {
			_, exists, _ := tx.Get(key) // both were prefetched
			_, quarantined, _ := tx.Get(record.QuarantineKey(key))
			if !exists && !quarantined && slices.Contains(needs, key) {
				lost = append(lost, key)
			}
		}
		return nil
	})
	return lost, err
}

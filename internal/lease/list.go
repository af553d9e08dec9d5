package lease

import (
	"context"
	"errors"
	"fmt"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

const pageSize = 100

// List returns a page of the leases that are held or stale, PHP's among them,
// and the cursor of the next, which is empty after the last. Corrupt rows are
// left out.
func (s *Service) List(ctx context.Context, t store.Table, cursor string) (leases []Lease, next string, err error) {
	if cursor != "" && (!optionName.MatchString(cursor) || !IsRow(t.Key(cursor))) {
		return nil, "", fmt.Errorf("%w: cursor is not one that this route gave", ErrInvalid)
	}
	rows, next, err := s.scan(ctx, t, cursor)
	if err != nil || len(rows) == 0 {
		return nil, next, err
	}
	all := make([]leaseRows, len(rows))
	var keys []store.Key
	for i, row := range rows {
		all[i] = rowsOf(t, row.Name)
		if Kind.Names(row) { // only the fence row knows its name
			all[i] = leaseRows{row: row, fence: FenceKind.Key(t, Kind.HashOf(row))}
		}
		keys = append(keys, all[i].keys()...)
	}
	err = s.store.View(ctx, keys, func(tx *store.Tx) error {
		for _, p := range all {
			l, err := p.listed(tx)
			if err != nil && !errors.Is(err, store.ErrCorrupt) {
				return err
			}
			if err == nil && l.Name != "" && l.Status != Unlocked {
				leases = append(leases, l)
			}
		}
		return nil
	})
	return leases, next, err
}

// scan returns the next page of lease rows. The prefixes are in the order of
// the table's index, so one cursor serves all.
func (s *Service) scan(ctx context.Context, t store.Table, cursor string) (rows []store.Key, next string, err error) {
	for _, prefix := range []string{slotPrefix, schedulePrefix, workerLock, Kind.Prefix()} {
		for after := cursor; ; {
			page, err := s.store.Scan(ctx, t, prefix, after, pageSize)
			if err != nil {
				return nil, "", err
			}
			if len(page) == 0 {
				break
			}
			for _, row := range page {
				after = row.Key.Name
				if !IsRow(row.Key) {
					continue
				}
				if len(rows) == pageSize {
					return rows, rows[pageSize-1].Name, nil
				}
				rows = append(rows, row.Key)
			}
		}
	}
	return rows, "", nil
}

func (p leaseRows) listed(tx *store.Tx) (Lease, error) {
	if p.name == "" {
		fence, err := record.Get[fenceRow](tx, p.fence)
		if fence == nil {
			return Lease{}, err
		}
		p.name = fence.Name
	}
	fields, err := p.read(tx)
	if err != nil {
		return Lease{}, err
	}
	return p.describe(tx, fields, defaultTTL(p.name))
}

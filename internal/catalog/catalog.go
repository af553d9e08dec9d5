// Package catalog lists the kinds of row that runctl stores, each with how it is
// checked and collected. A new kind is one entry here, and a file of its own.
package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/eventlog"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/usage"
	"github.com/runctl/runctl/internal/wake"
	"github.com/runctl/runctl/internal/wordpress"
)

// An entry describes one kind of row.
type entry struct {
	kind record.Kind
	// check fails with [store.ErrCorrupt]. It is nil if any bytes will do.
	check func(store.Row) error
	// needs, if set, returns the rows that a row refers to, and whose absence is corrupt.
	needs func(home wordpress.Site, row store.Row) []store.Key
	// collect deletes the garbage. It is nil if the sweeper leaves the kind alone.
	collect func(context.Context, layout.Pass) error
}

// entries are collected in order, so a row comes before those that it refers to.
var entries = []entry{
	{kind: head.Kind, check: record.Check[head.Head], needs: rows.HeadNeeds},
	{kind: due.Kind, check: record.Check[due.Row]},
	{kind: due.ReceiptKind, check: record.Check[due.Receipt], collect: onTable(due.CollectReceipts)},
	{kind: due.WorkerKind, check: record.Check[due.Worker], collect: onTable(due.CollectWorkers)},
	{kind: rows.RunKind, check: record.Check[rows.RunRow], needs: rows.RunNeeds, collect: collectRuns},
	{kind: rows.TailKind, check: record.Check[rows.Tail], collect: rows.CollectTails},
	{kind: rows.HistoryKind, check: record.Check[rows.HistoryRow], collect: rows.CollectHistory},
	{kind: rows.MessageKind, check: record.Check[rows.MessageRow], collect: rows.CollectMessages},
	{kind: rows.StepKind, check: record.Check[rows.StepRow], collect: rows.CollectSteps},
	{kind: eventlog.ChunkKind, check: record.Check[eventlog.ChunkRow], needs: eventlog.ChunkNeeds, collect: eventlog.CollectChunks},
	{kind: eventlog.EventKind, check: record.Check[eventlog.EventRow], collect: eventlog.CollectEvents},
	{kind: head.ClaimKind, check: record.Check[head.ClaimRow], collect: head.CollectClaims},
	{kind: head.AckKind, check: record.Check[head.AckRow], collect: head.CollectAcks},
	{kind: layout.ReplayKind, check: record.Check[head.ReplayRow], collect: head.CollectReplays},
	{kind: head.ErasureKind, check: record.Check[head.Erasure], collect: head.CollectErasures},
	{kind: session.Kind, check: session.CheckRow},
	{kind: wake.Kind, check: record.Check[wake.State]},
	{kind: usage.Kind, check: record.Check[usage.Row], collect: onTable(usage.Collect)},
	{kind: lease.FenceKind, check: lease.CheckFence, collect: onTable(lease.CollectFences)},
	{kind: lease.Kind, check: lease.CheckRow, collect: onTable(lease.CollectOrphans)},
	{kind: lease.ValueKind, check: lease.CheckValue},
	{kind: record.Quarantine},
	{kind: record.Lock, collect: onTable(collectLocks)}, // last, since the others take mutexes
}

// collectRuns leaves it to the layout, since agents-api's keeps runs in PHP's row.
func collectRuns(ctx context.Context, pass layout.Pass) error {
	return pass.Layout.CollectRuns(ctx, pass)
}

// onTable adapts a collector that needs only the table.
func onTable(collect func(context.Context, *record.Pass) error) func(context.Context, layout.Pass) error {
	return func(ctx context.Context, pass layout.Pass) error { return collect(ctx, pass.Pass) }
}

// Kinds lists every kind.
func Kinds() (kinds []record.Kind) {
	for _, e := range entries {
		kinds = append(kinds, e.kind)
	}
	return kinds
}

// entryOf returns the zero entry for a row that has no kind, such as one of PHP's.
func entryOf(row store.Row) entry {
	for _, e := range entries {
		if e.kind.Names(row.Key) {
			return e
		}
	}
	return entry{}
}

// Check fails with [store.ErrCorrupt] if a row of ours, or one that we share with PHP,
// does not decode.
func Check(row store.Row) error {
	switch e := entryOf(row); {
	case e.check != nil:
		return e.check(row)
	case lease.IsRow(row.Key):
		return lease.CheckRow(row)
	case strings.HasPrefix(row.Key.Name, wordpress.StateName):
		return agentsapi.CheckRow(row)
	}
	return layout.CheckMarker(row)
}

// Needs returns the rows that a row refers to, and whose absence is corrupt. See [record.Need].
func Needs(home wordpress.Site, row store.Row) []store.Key {
	if e := entryOf(row); e.needs != nil {
		return e.needs(home, row)
	}
	return agentsapi.Needs(home, row)
}

// MayNeed reports whether the row of that name is of a kind that has [Needs].
func MayNeed(key store.Key) bool { return entryOf(store.Row{Key: key}).needs != nil }

// Collect deletes a site's garbage of every kind. It stops at the first error, since a
// row that is left may refer to those of later kinds.
func Collect(ctx context.Context, pass layout.Pass) error {
	for _, e := range entries {
		if e.collect == nil {
			continue
		}
		if err := e.collect(ctx, pass); err != nil {
			return fmt.Errorf("collect %s rows: %w", e.kind, err)
		}
	}
	return nil
}

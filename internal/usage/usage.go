// Package usage counts the tokens of model calls by UTC day, and checks budgets.
//
// A site has a row for each day, and so has each of its owners. One mutex of the site
// guards them all, so a check and its count are one step however calls race. A call is
// counted by estimate in the transaction that begins it, and corrected in the one that
// ends it. If its replica dies, the estimate stays. The database's clock decides the day.
package usage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// Kind is the kind of a [Row].
const Kind record.Kind = "usage"

const oneDay = 24 * time.Hour

// A Row is one day's counts, for a site or for one owner on it.
type Row struct {
	record.Base
	// Day is a midnight in UTC.
	Day    time.Time `json:"day"`
	Input  int64     `json:"input"`
	Output int64     `json:"output"`
	Calls  int64     `json:"calls"`
}

// Valid implements [record.Shape].
func (r Row) Valid() bool {
	const most = 1 << 53 // no sum overflows, and JavaScript reads it exactly
	return !r.Day.IsZero() && min(r.Input, r.Output, r.Calls) >= 0 && max(r.Input, r.Output, r.Calls) < most
}

// DayOf returns the start of the UTC day that has t.
func DayOf(t time.Time) time.Time { return t.UTC().Truncate(oneDay) }

// An Account is one owner's usage on one site, which is also part of the site's.
type Account struct {
	// Table is the site's.
	Table store.Table
	// Owner is a fingerprint. If it is empty, the account is the site's own.
	Owner string
}

// Mutex must be held to change any of the site's accounts.
func (a Account) Mutex() store.Key { return record.Lock.Key(a.Table, record.Hash(string(Kind))) }

// Rows names the rows that a call on a day changes.
func (a Account) Rows(day time.Time) []store.Key {
	if a.Owner == "" {
		return []store.Key{a.key(day)}
	}
	return []store.Key{a.site().key(day), a.key(day)}
}

func (a Account) site() Account { return Account{Table: a.Table} }

func (a Account) key(day time.Time) store.Key {
	return Kind.Key(a.Table, record.Hash(day.Format(time.DateOnly), a.Owner))
}

// A Budget is the tokens that may be used in a day. Nil is no limit.
type Budget struct{ Owner, Site *int64 }

// ErrBudgetExceeded is what a [*BudgetError] wraps.
var ErrBudgetExceeded = errors.New("the day's budget of tokens is spent")

// A BudgetError refuses a call whose input would pass a budget.
type BudgetError struct {
	// Scope is "owner" or "site".
	Scope               string
	Limit, Used, Needed int64
	// ResetsIn is the time until the next day.
	ResetsIn time.Duration
}

func (e *BudgetError) Error() string {
	return fmt.Sprintf("%v: the %s has used %d of %d, and the call needs about %d", ErrBudgetExceeded, e.Scope, e.Used, e.Limit, e.Needed)
}

func (*BudgetError) Unwrap() error { return ErrBudgetExceeded }

// Reserve counts a call and its estimated input today, or fails with a [*BudgetError].
func (a Account) Reserve(tx *store.Tx, estimate int64, budget Budget) error {
	if err := a.check(tx, "owner", budget.Owner, estimate); err != nil {
		return err
	}
	if err := a.site().check(tx, "site", budget.Site, estimate); err != nil {
		return err
	}
	return a.Add(tx, Row{Day: DayOf(tx.Now()), Input: estimate, Calls: 1})
}

func (a Account) check(tx *store.Tx, scope string, limit *int64, needed int64) error {
	if limit == nil {
		return nil
	}
	today := DayOf(tx.Now())
	row, err := record.GetOrZero[Row](tx, a.key(today))
	if err != nil {
		return err
	}
	if used := row.Input + row.Output; used+needed > *limit {
		return &BudgetError{Scope: scope, Limit: *limit, Used: used, Needed: needed, ResetsIn: today.Add(oneDay).Sub(tx.Now())}
	}
	return nil
}

// Add changes the counts of a day by amounts that may be negative. No count falls below
// zero, as it would if its row had been quarantined since the call began.
func (a Account) Add(tx *store.Tx, change Row) error {
	for _, key := range a.Rows(change.Day) {
		row, err := record.GetOrZero[Row](tx, key)
		if err != nil {
			return err
		}
		row.Day = change.Day
		row.Input = max(row.Input+change.Input, 0)
		row.Output = max(row.Output+change.Output, 0)
		row.Calls = max(row.Calls+change.Calls, 0)
		if err := record.Put(tx, key, row); err != nil {
			return err
		}
	}
	return nil
}

// Days returns the account's last n days, newest first. A day with no calls has zeros.
func (a Account) Days(ctx context.Context, st *store.Store, n int) (days []Row, err error) {
	now, err := st.Now(ctx)
	if err != nil {
		return nil, err
	}
	keys := make([]store.Key, n)
	for i := range keys {
		keys[i] = a.key(DayOf(now).AddDate(0, 0, -i))
	}
	err = st.View(ctx, keys, func(tx *store.Tx) error {
		days = make([]Row, n)
		for i, key := range keys {
			days[i], err = record.GetOrZero[Row](tx, key)
			if err != nil {
				return err
			}
			days[i].Day = DayOf(now).AddDate(0, 0, -i)
		}
		return nil
	})
	return days, err
}

// Collect deletes the days that ended before the retention, and over two days ago.
func Collect(ctx context.Context, pass *record.Pass) error {
	return record.Collect(ctx, pass, record.Rule[Row]{
		Kind:   Kind,
		Decode: record.Decode[Row],
		Mutex:  func(key store.Key, _ *Row) store.Key { return Account{Table: key.Table}.Mutex() },
		Garbage: func(tx *store.Tx, _ store.Key, row *Row) (bool, error) {
			end := row.Day.Add(oneDay)
			return end.Before(pass.Cutoff) && tx.Now().Sub(end) > 2*oneDay, nil
		},
	})
}

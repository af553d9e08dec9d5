package layout

import (
	"strings"

	"github.com/runctl/runctl/internal/layout/phpstate"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// checks has a check for each prefix of the names that layouts use.
var checks = map[string]func(store.Key, string) error{
	record.Ack.Prefix():     checkRecord[ackRow],
	record.Claim.Prefix():   checkRecord[claimRow],
	record.Event.Prefix():   checkRecord[eventRow],
	record.Head.Prefix():    checkRecord[head],
	record.Message.Prefix(): checkRecord[messageRow],
	record.Replay.Prefix():  checkRecord[replayRow],
	record.Run.Prefix():     checkRecord[runRow],
	markerName:              checkRecord[marker],
	wordpress.StateName:     checkState,
}

// CheckRow fails with [store.ErrCorrupt] if a row of either layout does not
// decode. It passes any row that is not a layout's.
func CheckRow(key store.Key, value string) error {
	for prefix, check := range checks {
		if strings.HasPrefix(key.Name, prefix) {
			return check(key, value)
		}
	}
	return nil
}

func checkRecord[T record.Shape](key store.Key, value string) error {
	_, err := record.Decode[T](key, value)
	return err
}

func checkState(key store.Key, value string) error {
	state, err := phpstate.Decode(value)
	if err != nil {
		return store.Corrupt(key, err.Error())
	}
	for _, r := range state.Runs() {
		if r.Damaged {
			return errDamagedRun(key)
		}
	}
	return nil
}

// Needs returns the rows that a sound row, at home on a site, refers to and
// whose absence is corrupt. See [record.Need].
func Needs(home wordpress.Site, key store.Key, value string) (keys []store.Key) {
	switch {
	case record.Head.Names(key):
		if h, err := record.Decode[head](key, value); err == nil {
			for _, t := range h.Threads {
				keys = append(keys, t.needs(Scope{home, h.Workspace})...)
			}
		}
	case record.Run.Names(key):
		if row, err := record.Decode[runRow](key, value); err == nil {
			// The bound keeps a damaged count from naming endless rows.
			keys = eventKeys(home.Options(), row.Run.Log, 0, min(row.Run.Events, 2*run.MaxEvents))
		}
	case strings.HasPrefix(key.Name, wordpress.StateName):
		if state, err := phpstate.Decode(value); err == nil {
			for _, r := range state.Runs() {
				keys = append(keys, eventKeys(home.Options(), r.Extras.Log, 0, min(r.Extras.Rows, 2*run.MaxEvents))...)
			}
		}
	}
	return keys
}

func (t *thread) needs(scope Scope) (keys []store.Key) {
	table := scope.Home.Options()
	for _, active := range t.Active {
		keys = append(keys, rowsFormat{}.runRow(scope, active.ID))
	}
	for _, number := range t.Queue.first(maxSpan) {
		keys = append(keys, messageKey(table, t.Epoch, number))
	}
	if t.Claim.Open() {
		keys = append(keys, claimKey(record.Claim, table, t.Epoch, t.Claim.ID))
	}
	return keys
}

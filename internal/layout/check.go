package layout

import (
	"strings"

	"github.com/runctl/runctl/internal/layout/phpstate"
	"github.com/runctl/runctl/internal/record"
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

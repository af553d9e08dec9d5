// Package due is the index by which work is found. It has one row, an entry, for each
// owner state that is not idle, and all that a search needs is in the row's name:
//
//	runctl_due_ready_<site>_0_<time>_<suffix>  since when its job has waited to continue
//	runctl_due_ready_<site>_<time>_<suffix>    since when a take can get its next message
//	runctl_due_<phase>_<time>_<site>_<suffix>  its next deadline, in any other phase
//
// So one range of the unique key gives a site's ready sessions in order, and another
// the deadlines that have come. The suffix is the start of the owner's fingerprint, a tag
// and a random part, and is never used again. The tag names a running job's wake, or says
// that a ready entry is delayed. An installation has one index, in its home site's table.
//
// An entry is written in the transaction that changes its session, whose head records
// its name. It is a hint, to be checked against the head under the mutex. It may be
// early, and whoever finds it so moves it on. It is late only if it was postponed.
package due

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// never is the time of a session that has no deadline.
var never = time.UnixMilli(9_999_999_999_999)

// tagLength is that of each of the three parts of a suffix.
const tagLength = 8

// delayedTag is the tag of a ready entry that must wait for its time.
const delayedTag = "00000000"

// continuesMark sorts before the first digit of any time, in every collation.
const continuesMark = "0_"

// An Entry is what the name of an index row says.
type Entry struct {
	Name  string
	Phase chat.Phase
	Site  int64
	At    time.Time
	// Owner is the start of the owner's fingerprint.
	Owner string
	// Wake is the [WakeTag] of a woken job that has its worker. For any other, it is random.
	Wake string
	// Continues says that a ready session has a job under way, and Delayed that no take may
	// get it before At. Any other ready entry is due whatever the clock says.
	Continues, Delayed bool

	// value is the row, if it was read with the name.
	value string
}

// Due reports whether a ready entry can be taken, or another's deadline may have come.
func (e Entry) Due(now time.Time) bool {
	return !e.At.After(now) || (e.Phase == chat.Ready && !e.Delayed)
}

// Kind is that of a [Row].
const Kind record.Kind = "due"

// A Row says which owner state an entry is for.
type Row struct {
	record.Base
	Session string `json:"session"`
	// Workspace and Owner are fingerprints. The labels have them in clear, if they are known.
	Workspace      string `json:"workspace,omitzero"`
	Owner          string `json:"owner"`
	WorkspaceLabel string `json:"workspace_label,omitzero"`
	OwnerLabel     string `json:"label,omitzero"`
	// Postponed is how many times in a row the session could not be served.
	Postponed int `json:"put_off,omitzero"`
}

// Valid implements [record.Shape].
func (r Row) Valid() bool { return r.Session != "" && r.Postponed >= 0 }

func prefix(phase chat.Phase) string { return Kind.Prefix() + string(phase) + "_" }

func readyPrefix(site int64) string { return fmt.Sprintf("%s%010d_", prefix(chat.Ready), site) }

// WakeTag returns what an entry keeps of a wake's id.
func WakeTag(id string) string { return record.Hash(id)[:tagLength] }

// named gives the entry a new name.
func (e Entry) named() Entry {
	tag, mark := e.Wake, ""
	if e.Delayed {
		tag = delayedTag
	}
	if e.Continues {
		mark = continuesMark
	}
	suffix := (e.Owner + "00000000")[:tagLength] + (tag + record.NewID(""))[:2*tagLength]
	if e.Phase == chat.Ready {
		e.Name = fmt.Sprintf("%s%s%013d_%s", readyPrefix(e.Site), mark, e.At.UnixMilli(), suffix)
	} else {
		e.Name = fmt.Sprintf("%s%013d_%010d_%s", prefix(e.Phase), e.At.UnixMilli(), e.Site, suffix)
	}
	return e
}

// IsName reports whether a row's name is that of an entry.
var IsName = regexp.MustCompile(`^` + Kind.Prefix() + `(ready_\d{10}_(0_)?\d{13}|(running|paused|manual)_\d{13}_\d{10})_[0-9a-f]{24}$`).MatchString

// Parse reads an entry's name. It returns the zero Entry for any other.
func Parse(name string) Entry {
	parts := strings.Split(strings.TrimPrefix(name, Kind.Prefix()), "_")
	continues := len(parts) == 5 && parts[2]+"_" == continuesMark
	if continues {
		parts = slices.Delete(parts, 2, 3)
	}
	if len(parts) != 4 || len(parts[3]) < 2*tagLength {
		return Entry{}
	}
	phase, site, at := chat.Phase(parts[0]), parts[2], parts[1]
	if phase == chat.Ready {
		site, at = at, site
	}
	id, siteErr := strconv.ParseInt(site, 10, 64)
	millis, atErr := strconv.ParseInt(at, 10, 64)
	if siteErr != nil || atErr != nil {
		return Entry{}
	}
	tag := parts[3][tagLength : 2*tagLength]
	return Entry{
		Name: name, Phase: phase, Site: id, At: time.UnixMilli(millis).UTC(), Owner: parts[3][:tagLength], Wake: tag,
		Continues: continues, Delayed: phase == chat.Ready && tag == delayedTag,
	}
}

// An Index is the entries of one installation.
type Index struct {
	Store *store.Store
	Table store.Table
}

// Key names an entry's row.
func (ix Index) Key(e Entry) store.Key { return ix.Table.Key(e.Name) }

// Track makes the entry of a state right, given the name that its head records, and
// returns the name to record. site is the state's, or else its home site.
func (ix Index) Track(tx *store.Tx, recorded string, state *chat.State, site int64, row Row) (string, error) {
	have, want := Parse(recorded), Entry{Phase: state.Phase(), Site: site, Owner: state.Owner}
	// Before earliest, whoever finds the entry has nothing to do.
	earliest := tx.Now()
	if want.Phase == chat.Ready {
		earliest = ceilMilli(state.Delay.Until)
		want.At = slices.MaxFunc([]time.Time{earliest, state.ChangedAt.Truncate(time.Millisecond)}, time.Time.Compare)
		want.Delayed = tx.Now().Before(state.Delay.Until)
		want.Continues = state.Job.RunID != "" && !want.Delayed
	} else {
		want.At = ceilMilli(cmp.Or(state.NextDeadline(), never))
	}
	if want.Phase == chat.Running { // moving it on now, with the head, spares a take the work
		earliest = earliest.Add(want.At.Sub(earliest) / 2)
	}
	sameKind := have.Phase == want.Phase && have.Site == want.Site && have.Continues == want.Continues && (have.Delayed || !want.Delayed)
	if sameKind && !have.At.After(want.At) && !have.At.Before(earliest) {
		return recorded, nil
	}
	ix.Remove(tx, recorded)
	if want.Phase == chat.Idle {
		return "", nil
	}
	if want.Phase == chat.Running && state.Job.WakeID != "" {
		want.Wake = WakeTag(state.Job.WakeID)
	}
	want = want.named()
	return want.Name, record.Insert(tx, ix.Table.Key(want.Name), row)
}

// Remove deletes the entry of that name, if there is one.
func (ix Index) Remove(tx *store.Tx, name string) {
	if name != "" {
		tx.DeleteUnread(ix.Table.Key(name))
	}
}

func ceilMilli(t time.Time) time.Time { return t.Add(time.Millisecond - 1).Truncate(time.Millisecond) }

// Postpone moves an entry whose session cannot be served now to a later time, and returns
// it as it then is. It needs neither the session's head nor its mutex, so the head goes on
// recording the old name. The worker of such a session cannot go on, so its wake's permit is freed.
func (ix Index) Postpone(ctx context.Context, e Entry) (Entry, error) {
	later := e
	err := ix.replace(ctx, e, func(tx *store.Tx, row Row) error {
		row.Postponed++
		at := tx.Now().Add(chat.Backoff(row.Postponed))
		later = Entry{Phase: e.Phase, Site: e.Site, At: at, Owner: e.Owner, Delayed: e.Phase == chat.Ready}.named()
		return record.Insert(tx, ix.Key(later), row)
	})
	return later, err
}

// Drop deletes the entry of a site that is no longer in use.
func (ix Index) Drop(ctx context.Context, e Entry) error {
	return ix.replace(ctx, e, func(*store.Tx, Row) error { return nil })
}

// mutex is for the changes that need no session's.
func (ix Index) mutex() store.Key { return record.Lock.Key(ix.Table, record.Hash("due")) }

func (ix Index) replace(ctx context.Context, e Entry, with func(*store.Tx, Row) error) error {
	key := ix.Table.Key(e.Name)
	return ix.Store.Update(ctx, []store.Key{ix.mutex()}, []store.Key{key}, func(tx *store.Tx) error {
		row, err := record.Get[Row](tx, key)
		if row == nil {
			return err
		}
		if err := tx.DeleteIfUnchanged(key); err != nil {
			return err
		}
		return with(tx, *row)
	})
}

package phpstate

import (
	"bytes"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// extrasField is our one key in a run. PHP keeps it, and shows it to nobody.
const extrasField = "_runctl"

// Extras are what PHP's run has no field for. PHP changes a run without
// updating them, so they count only where they agree with its fields.
type Extras struct {
	// Version is absent in format 1, which has no unknown fields.
	Version int            `json:"v,omitzero"`
	Unknown jsontext.Value `json:",embed"`
	// Ours says that runctl started the run.
	Ours bool   `json:"ours,omitzero"`
	Log  string `json:"log,omitzero"`
	// Rows is how many events are in rows of ours. Copied is how many of the
	// events in PHP's list are among those. The rest of that list follows them.
	Rows   int `json:"rows,omitzero"`
	Copied int `json:"copied,omitzero"`
	// Unchunked is how many of those in our rows are from format 1.
	Unchunked int          `json:"unchunked,omitzero"`
	Writers   []run.Writer `json:"writers,omitempty"`

	// Status is the one that we last wrote.
	Status     run.Status `json:"status,omitzero"`
	TTLSeconds int        `json:"ttl,omitzero"`
	Expired    bool       `json:"expired,omitzero"`
	Erased     bool       `json:"erased,omitzero"`
	// The times are in microseconds. PHP's are in whole seconds.
	Updated  int64 `json:"updated,omitzero"`
	Deadline int64 `json:"deadline,omitzero"`
	// Metadata is set if a PHP array cannot hold it exactly.
	Metadata jsontext.Value `json:"metadata,omitzero"`
}

// A Run is one entry of the row's runs.
type Run struct {
	ID, Session, Owner string
	Status             run.Status
	UpdatedAt          time.Time
	Extras             Extras
	// Damaged says that the run has no session, or extras that do not decode.
	// PHP leaves such a row alone, and it concerns only calls on this run.
	Damaged bool

	raw string
}

func (r *Run) size() int                  { return len(r.raw) }
func (r *Run) appendTo(row []byte) []byte { return append(row, r.raw...) }

func decodeRun(id, raw string) (*Run, error) {
	f, err := splitFields(raw)
	if err != nil {
		return nil, err
	}
	return newRun(id, f), nil
}

func newRun(id string, f fields) *Run {
	r := &Run{ID: id, raw: f.encode()}
	f = resplit(r.raw)
	r.Session = phpserial.Trim(f.text("session_id"))
	r.Owner, _ = f.value("_owner").(string)
	r.Status = run.Status(strings.ToLower(phpserial.Trim(f.text("status"))))
	if !r.Status.Known() {
		r.Status = run.Running
	}
	if f.index(extrasField) >= 0 {
		err := json.Unmarshal([]byte(f.text(extrasField)), &r.Extras)
		if x := r.Extras; err != nil || x.Version > record.Version || (x.Version == 0 && x.Unknown != nil) || x.Copied < 0 || x.Copied > x.Rows || x.Unchunked < 0 || x.Unchunked > x.Rows {
			r.Extras, r.Damaged = Extras{}, true
		}
	}
	if r.Extras.Version == 0 {
		r.Extras.Unchunked = r.Extras.Rows
	}
	r.Damaged = r.Damaged || r.Session == ""
	r.UpdatedAt = refine(f.time("updated_at"), r.Extras.Updated)
	return r
}

// refine returns our exact time, unless PHP has since written another.
func refine(seconds time.Time, micros int64) time.Time {
	if exact := time.UnixMicro(micros).UTC(); exact.Unix() == seconds.Unix() {
		return exact
	}
	return seconds
}

// Load returns the run, but for its deadline and its count of events. Its log
// is empty if runctl has never written the run.
func (r *Run) Load() *run.Run {
	f := resplit(r.raw)
	loaded := &run.Run{
		ID: r.ID, SessionID: r.Session, Owner: r.Owner, Token: f.text("_claim_token"), Status: r.Status,
		StartedAt: f.time("started_at"), UpdatedAt: r.UpdatedAt,
		Metadata: toObject(f.array("metadata")), Cancelled: phpserial.Int(f.value("cancelled")) != 0,
		TTLSeconds: r.Extras.TTLSeconds, Expired: r.Extras.Expired && r.Extras.Status == r.Status,
		Log: r.Extras.Log, Writers: r.Extras.Writers, Erased: r.Extras.Erased,
	}
	if exact := r.Extras.Metadata; exact != nil && phpserial.Marshal(toArray(exact)) == f.raw("metadata") {
		loaded.Metadata = exact
	}
	return loaded
}

// NewRun returns the entry for a run that runctl starts. It has no events yet.
func NewRun(r *run.Run) *Run {
	f := fields{
		{Key: "run_id", Value: r.ID},
		{Key: "session_id", Value: r.SessionID},
		{Key: "status", Value: string(r.Status)},
		{Key: "started_at", Value: formatTime(r.StartedAt)},
		{Key: "updated_at", Value: formatTime(r.UpdatedAt)},
		{Key: "metadata", Value: phpserial.Array{}},
		{Key: "_owner", Value: r.Owner},
		{Key: "_claim_token", Value: r.Token},
	}
	if r.Pending() {
		f.set("_session_pending", true)
	}
	return withExtras(r.ID, f, Extras{Ours: true})
}

// With returns the entry changed to match next, whose log has rows events in
// rows of ours, copied of them from PHP's list. Other fields keep their bytes.
func (r *Run) With(next *run.Run, rows, copied int) *Run {
	f, x, was := resplit(r.raw), r.Extras, r.Load()
	if next.SessionID != was.SessionID {
		f.set("session_id", next.SessionID)
		f.unset("_session_pending")
	}
	if !bytes.Equal(next.Metadata, was.Metadata) {
		array := toArray(next.Metadata)
		f.set("metadata", array)
		x.Metadata = lost(next.Metadata, toObject(array))
	}
	if next.Cancelled != was.Cancelled {
		f.set("cancelled", next.Cancelled)
	}
	f.set("status", string(next.Status))
	f.set("updated_at", formatTime(next.UpdatedAt))

	x.Log, x.Rows, x.Copied, x.Writers = next.Log, rows, copied, next.Writers
	x.Status, x.TTLSeconds, x.Expired = next.Status, next.TTLSeconds, next.Expired
	x.Updated, x.Deadline = next.UpdatedAt.UnixMicro(), 0
	if !next.Deadline.IsZero() {
		x.Deadline = next.Deadline.UnixMicro()
	}
	return withExtras(r.ID, f, x)
}

// Erased returns an entry that only keeps the id from being started again, by
// runctl or by PHP.
func (r *Run) Erased() *Run {
	status := run.Cancelled
	if r.Status.Active() {
		status = run.Cancelling // the one status that stops a worker of PHP's
	}
	blank := NewRun(&run.Run{
		ID: r.ID, SessionID: "erased:" + r.ID, Owner: r.Owner, Status: status, StartedAt: r.UpdatedAt, UpdatedAt: r.UpdatedAt,
	})
	return withExtras(r.ID, resplit(blank.raw), Extras{Ours: r.Extras.Ours, Erased: true, Updated: r.UpdatedAt.UnixMicro()})
}

func withExtras(id string, f fields, x Extras) *Run {
	x.Version = record.Version
	encoded, _ := json.Marshal(x) // its only JSON has been through lost
	f.set(extrasField, string(encoded))
	return newRun(id, f)
}

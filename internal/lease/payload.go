package lease

import (
	"crypto/subtle"
	"net/url"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/store"
)

// A Status says whether a lease can be taken.
type Status string

// The statuses. A stale lease is one whose holder's time has run out.
const (
	Unlocked Status = "unlocked"
	Held     Status = "held"
	Stale    Status = "stale"
)

// A payload is a lease row as Data Machine reads it. An empty one is no lease.
type payload phpserial.Array

func newPayload(token, holder string, now time.Time, ttl int) payload {
	return payload{
		{Key: "token", Value: token},
		{Key: "owner", Value: holder},
		{Key: "started_at", Value: now.Unix()},
		{Key: "expires_at", Value: expiryAfter(now, ttl)},
		{Key: "ttl", Value: int64(ttl)},
	}
}

// encodingField says that the holder and the token are percent-encoded.
const encodingField = "runctl_encoding"

// inCharset percent-encodes the holder and the token if the charset cannot carry
// them. PHP's escaped strings would not do: PHP takes over a stale lease only if
// its own serialize gives the stored bytes.
func (p payload) inCharset(charset store.Charset) payload {
	if charset.Carries(p.text("owner") + p.text("token")) {
		return p
	}
	return payload(phpserial.Array(p).Set("owner", url.QueryEscape(p.text("owner"))).
		Set("token", url.QueryEscape(p.text("token"))).Set(encodingField, "percent"))
}

// withLane adds the field from which Data Machine reports a worker lock's lane.
func (p payload) withLane(name string) payload {
	lane, worker := strings.CutPrefix(name, workerLock)
	if !worker || !Shared(name) {
		return p
	}
	return append(p, phpserial.Entry{Key: "lane", Value: strings.TrimPrefix(lane, "_")})
}

// expiryAfter rounds up to the whole second that PHP's format needs.
func expiryAfter(now time.Time, ttl int) int64 {
	return now.Add(time.Second-time.Nanosecond).Unix() + int64(ttl)
}

func decodePayload(key store.Key, row string) (payload, error) {
	if phpserial.Trim(row) == "" {
		return nil, nil
	}
	value, err := phpserial.MaybeUnmarshal(row)
	fields, ok := value.(phpserial.Array)
	if err != nil || !ok {
		return nil, store.Corrupt(key, "is not a serialized PHP array")
	}
	return payload(fields), nil
}

func (p payload) encode() store.Text { return store.Text(phpserial.Marshal(phpserial.Array(p))) }

func (p payload) field(name string) phpserial.Value {
	value, _ := phpserial.Array(p).Get(name)
	return value
}

func (p payload) text(name string) string {
	text, _ := p.field(name).(string)
	if p.field(encodingField) != nil {
		text, _ = url.QueryUnescape(text) // what does not decode matches no token
	}
	return text
}

// expiry returns Unix seconds. ttl stands in where the row gives no expiry.
func (p payload) expiry(ttl int) int64 {
	if at := p.field("expires_at"); at != nil {
		return phpserial.Int(at)
	}
	start := p.field("started_at")
	if start == nil {
		start = p.field("created_at")
	}
	return phpserial.Int(start) + int64(ttl)
}

// expiresAt is expiry, within the years that RFC 3339 can write.
func (p payload) expiresAt(ttl int) time.Time {
	return time.Unix(min(max(p.expiry(ttl), 0), 253402300799), 0).UTC()
}

func (p payload) status(now time.Time, ttl int) Status {
	switch {
	case len(p) == 0:
		return Unlocked
	case p.expiry(ttl) <= now.Unix():
		return Stale
	}
	return Held
}

// grantedTo reports whether the lease, held or stale, was granted to token.
func (p payload) grantedTo(token string) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(p.text("token")), []byte(token)) == 1
}

// refreshed keeps the other fields and their order, and never shortens the lease.
func (p payload) refreshed(now time.Time, ttl int) payload {
	return payload(phpserial.Array(p).Set("expires_at", max(p.expiry(ttl), expiryAfter(now, ttl))))
}

// extras returns what PHP's holders add to a lease, such as a lane or a job.
func (p payload) extras() (extras phpserial.Array) {
	for _, entry := range p {
		switch entry.Key {
		case "token", "owner", "started_at", "created_at", "expires_at", "ttl", encodingField:
		default:
			extras = append(extras, entry)
		}
	}
	return extras
}

// defaultTTL is the one that Data Machine gives a lease of that name. It matters
// only for a row with no expiry, when the caller brings no TTL.
func defaultTTL(name string) int {
	if strings.HasPrefix(name, schedulePrefix) {
		return 30
	}
	return 600
}

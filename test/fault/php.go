package fault

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/runctl/runctl/internal/phpserial"
)

// A php writes a shared lease's row by plain SQL, as Data Machine does with the
// companion plugin: it reads the row, and changes it if it still has those bytes.
type php struct {
	*client[lease]
	row string
}

// turn tries for the lease, and keeps it for about as long as a call takes. The
// pauses wait for nothing: they vary how its writes fall among the replicas' own.
func (p php) turn() {
	for range 3 {
		p.apply("acquire by SQL", func(l *lease) string { return l.acquire(p.name) })
		time.Sleep(time.Duration(p.rand.IntN(20)) * time.Millisecond)
		if p.rand.IntN(4) == 0 {
			p.apply("release by SQL", func(l *lease) string { return l.release(p.name) })
		} else {
			p.lapse()
		}
		time.Sleep(time.Duration(p.rand.IntN(20)) * time.Millisecond)
	}
}

// lapse stands for the passing of time: it moves the expiry of the client's own
// grant into the past. Its answer says whether there was such a grant.
func (p php) lapse() {
	p.apply("runs out of time", func(l *lease) string {
		if !l.heldBy(p.name) {
			return "not held"
		}
		l.stale = true
		return "lapsed"
	})
}

// apply makes an effect on the row, and records it.
func (p php) apply(name string, do effect[lease]) {
	name = p.name + " " + name
	p.persist(name, func() bool {
		sent := p.now()
		answer, result := p.try(do)
		switch result {
		case answered:
			p.answered(name, do, sent, answer)
		case unknown:
			p.unanswered(name, do, sent)
		}
		return result == answered
	})
}

func (p php) try(do effect[lease]) (string, outcome) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	db := p.rig.pick(p.replica).direct
	var seen string
	err := db.GetContext(ctx, &seen, "SELECT option_value FROM wp_options WHERE option_name=?", p.row)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return "", nothing
	}
	before := decodeLease(seen)
	after := before
	answer := do(&after)

	var result sql.Result
	switch {
	case after == before:
		return answer, answered
	case seen == "":
		result, err = db.ExecContext(ctx, "INSERT INTO wp_options (option_name,option_value,autoload) VALUES (?,?,'off')", p.row, encodeLease(after))
	case after.holder == "":
		result, err = db.ExecContext(ctx, "DELETE FROM wp_options WHERE option_name=? AND option_value=?", p.row, seen)
	default:
		result, err = db.ExecContext(ctx, "UPDATE wp_options SET option_value=? WHERE option_name=? AND option_value=?", encodeLease(after), p.row, seen)
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && (e.Number == 1062 || e.Number == 1213 || e.Number == 1290) { // lost a race, or read-only
		return "", nothing
	}
	if err != nil {
		return "", unknown
	}
	if n, _ := result.RowsAffected(); n == 0 { // this driver cannot fail here
		return "", nothing
	}
	return answer, answered
}

func decodeLease(row string) lease {
	value, _ := phpserial.MaybeUnmarshal(row) // junk reads as no holder, which the checker then rejects
	fields, _ := value.(phpserial.Array)
	name, _ := fields.Get("owner")
	expiry, _ := fields.Get("expires_at")
	holder, _ := name.(string)
	return lease{holder: holder, stale: holder != "" && phpserial.Int(expiry) <= time.Now().Unix()}
}

func encodeLease(l lease) string {
	expiry := time.Now().Unix() + leaseSeconds
	if l.stale {
		expiry -= 2 * leaseSeconds
	}
	return phpserial.Marshal(phpserial.Array{
		{Key: "token", Value: tokenOf(l.holder)}, {Key: "owner", Value: l.holder}, {Key: "expires_at", Value: expiry},
	})
}

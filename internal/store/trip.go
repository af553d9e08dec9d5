package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxTripBytes bounds the memory that one packet of statements takes.
const maxTripBytes = 4 << 20

// A statement is one step of a round trip.
type statement struct {
	sql   string
	args  []any
	table Table
	// scan, if set, is called for each row that the statement returns.
	scan func(*sql.Rows) error
	// mismatch, if set, is the error if the statement does not match exactly that many rows.
	mismatch error
	rows     int
}

var (
	commit   = statement{sql: "COMMIT"}
	rollback = statement{sql: "ROLLBACK"}
)

// size is at least that of the statement on the wire, where its arguments are in hex.
func (st statement) size() int {
	size := len(st.sql) + 64
	for _, arg := range st.args {
		size += 24
		switch arg := arg.(type) {
		case string:
			size += 2 * len(arg)
		case []byte:
			size += 2 * len(arg)
		}
	}
	return size
}

// A database is a pool, or one connection.
type database interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// send runs statements in order, and stops at the first that fails. They share one
// round trip if the server takes several at once, and they fit in a packet.
func (s *Store) send(ctx context.Context, db database, statements ...statement) (err error) {
	for len(statements) > 0 {
		packet := statements[:s.fit(statements)]
		statements = statements[len(packet):]
		failed := packet[0]
		if len(packet) == 1 {
			err = sendOne(ctx, db, failed)
		} else {
			failed, err = sendTogether(ctx, db, packet)
		}
		switch {
		case err == nil:
		case packet[len(packet)-1].sql == commit.sql && mayHaveCommitted(failed, err):
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
		default:
			return &TableError{Table: failed.table, Err: err}
		}
	}
	return nil
}

// fit returns how many statements go in the next packet.
func (s *Store) fit(statements []statement) int {
	n, room := 1, min(s.dialect.maxPacket-1024, maxTripBytes)-statements[0].size()
	for ; s.dialect.multiStatements && n < len(statements); n++ {
		room -= statements[n].size()
		if room < 0 {
			break
		}
	}
	return n
}

// mayHaveCommitted judges the error of a packet that ends with COMMIT.
func mayHaveCommitted(failed statement, err error) bool {
	if errors.Is(err, driver.ErrBadConn) || rolledBack(err) { // the first means that nothing was sent
		return false
	}
	return failed.sql == commit.sql || causeOf(err) == causeConnection
}

func sendOne(ctx context.Context, db database, st statement) error {
	if st.scan != nil {
		rows, err := db.QueryContext(ctx, st.sql, st.args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		return st.read(rows)
	}
	result, err := db.ExecContext(ctx, st.sql, st.args...)
	if err != nil || st.mismatch == nil {
		return err
	}
	n, err := result.RowsAffected()
	if err != nil {
		return err
	}
	if n != int64(st.rows) {
		return st.mismatch
	}
	return nil
}

// countCheck follows a write in a packet, where nothing can look at its row count
// before the next statement runs. ~0 is the largest integer, so a wrong count is the
// error [outOfRange], and the server then skips the rest of the packet.
func countCheck(rows int) string { return "SELECT ~0+(ROW_COUNT()<>" + strconv.Itoa(rows) + ")" }

// sendTogether sends one packet. With an error, it returns the statement whose result
// it was waiting for, or else the last.
func sendTogether(ctx context.Context, db database, packet []statement) (statement, error) {
	var queries []string
	var args []any
	var answered []statement
	for _, st := range packet {
		queries = append(queries, st.sql)
		args = append(args, st.args...)
		if st.mismatch != nil {
			queries = append(queries, countCheck(st.rows))
		}
		if st.mismatch != nil || st.scan != nil {
			answered = append(answered, st)
		}
	}
	rows, err := db.QueryContext(ctx, strings.Join(queries, ";"), args...)
	if err == nil {
		defer rows.Close()
	}
	for i, st := range answered {
		if i > 0 && !rows.NextResultSet() {
			err = rows.Err()
			if err == nil {
				err = errNoResult
			}
		}
		if err == nil {
			err = st.read(rows)
		}
		if st.mismatch != nil && isNumber(err, outOfRange) {
			err = st.mismatch
		}
		if err != nil {
			return st, err
		}
	}
	if err == nil {
		err = rows.Close() // it reads the answers that are left
	}
	return packet[len(packet)-1], err
}

func (st statement) read(rows *sql.Rows) error {
	for rows.Next() {
		if st.scan == nil {
			continue
		}
		if err := st.scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// takesMultiStatements reports whether the server, and any proxy before it, runs the
// statements of a packet in order, and stops at a wrong row count.
func (s *Store) takesMultiStatements(ctx context.Context) bool {
	_, err := sendTogether(ctx, s.reader, []statement{
		{sql: "DO 0", rows: 0, mismatch: errNoResult},
		{sql: "DO 0", rows: 1, mismatch: errConflict},
	})
	return errors.Is(err, errConflict)
}

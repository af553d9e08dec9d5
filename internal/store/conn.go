package store

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A connector makes every connection to MySQL or MariaDB.
//
// The driver is never asked to put an argument into a statement. It would quote
// and escape it, and in a charset such as gbk a character can swallow the escape.
// A [conn] writes text in hex, or leaves it to the protocol as a bound parameter.
type connector struct {
	driver.Connector
	// settings trusts no server default for what we rely on.
	settings  string
	charset   Charset
	maxPacket int
	// generation is raised to retire every connection made so far.
	generation *atomic.Int64
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	generation := c.generation.Load()
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := &conn{driverConn: opened.(driverConn), connector: c, generation: generation}
	// Under REPEATABLE READ, a read made before the mutex is ours would fix a
	// stale snapshot for the rest of the transaction.
	for _, statement := range []string{"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", c.settings} {
		if _, err := conn.ExecContext(ctx, statement, nil); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

// driverConn is what database/sql uses of the driver's connections.
type driverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.SessionResetter
	driver.Validator
}

// A conn is the driver's connection, with our way of sending arguments.
type conn struct {
	driverConn
	connector  *connector
	generation int64
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	statement, err := c.connector.bind(query, args)
	if err != nil {
		return nil, err
	}
	return c.driverConn.ExecContext(ctx, statement, nil)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.connector.bind(query, args)
	if err != nil {
		return nil, err
	}
	return c.driverConn.QueryContext(ctx, statement, nil)
}

// ResetSession runs before the pool hands the connection out again.
func (c *conn) ResetSession(ctx context.Context) error {
	if c.generation != c.connector.generation.Load() {
		return driver.ErrBadConn
	}
	return c.driverConn.ResetSession(ctx)
}

// maxBindBuffer is the size of the largest buffer that is used again.
const maxBindBuffer = 256 << 10

var bindBuffers = sync.Pool{New: func() any { return new([]byte) }}

// bind replaces each ? with its argument, which saves the two round trips of a
// prepared statement. A string is text in the connection's charset, and a byte
// slice is binary. If the result would not fit in a packet, [driver.ErrSkip] has
// database/sql prepare the statement after all.
func (c *connector) bind(query string, args []driver.NamedValue) (string, error) {
	if len(args) == 0 {
		return query, nil
	}
	if marks := strings.Count(query, "?"); marks != len(args) {
		return "", fmt.Errorf("the statement has %d placeholders for %d arguments", marks, len(args))
	}
	buffer := bindBuffers.Get().(*[]byte)
	defer bindBuffers.Put(buffer)
	out := (*buffer)[:0]
	for _, arg := range args {
		var before string
		before, query, _ = strings.Cut(query, "?")
		out = append(out, before...)
		switch value := arg.Value.(type) {
		case int64:
			out = strconv.AppendInt(out, value, 10)
		case string:
			out = append(append(append(out, '_'), c.charset...), ' ')
			out = appendHex(out, []byte(value))
		case []byte:
			out = appendHex(out, value)
		default:
			return "", driver.ErrSkip
		}
	}
	out = append(out, query...)
	if cap(out) <= maxBindBuffer {
		*buffer = out
	}
	if len(out) >= c.maxPacket-1 {
		return "", driver.ErrSkip
	}
	return string(out), nil
}

func appendHex(out, value []byte) []byte {
	return append(hex.AppendEncode(append(out, "X'"...), value), '\'')
}

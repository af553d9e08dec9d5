package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"path/filepath"

	"github.com/jmoiron/sqlx"
	"modernc.org/sqlite"
)

func init() {
	sqlite.MustRegisterDeterministicScalarFunction("runctl_digest", 1,
		func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
			value := fmt.Appendf(nil, "%s", args[0])
			return fmt.Sprint(len(value), ":", crc32.ChecksumIEEE(value)), nil
		})
}

func (s *Store) openSQLite(ctx context.Context) error {
	path, err := filepath.Abs(s.opts.SQLite)
	if err != nil {
		return err
	}
	// The file holds messages, and SQLite would make it readable by all.
	if _, err := os.Stat(path); err != nil {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
	}
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(1000)" +
		"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=secure_delete(ON)"}
	s.writer, err = sqlx.ConnectContext(ctx, "sqlite", dsn.String())
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	s.writer.SetMaxOpenConns(1)
	s.reader, err = sqlx.Open("sqlite", dsn.String())
	if err != nil {
		return errors.Join(err, s.writer.Close())
	}
	s.reader.SetMaxOpenConns(4)
	s.reader.SetMaxIdleConns(4)

	s.dialect = dialect{
		begin:       "BEGIN IMMEDIATE",
		clock:       "0",
		charset:     UTF8MB4,
		bytes:       "CAST(%s AS BLOB)",
		text:        "CAST(%s AS BLOB)",
		digest:      "runctl_digest(%s)",
		keepOnClash: " ON CONFLICT DO NOTHING",
		createTable: "CREATE TABLE IF NOT EXISTS `%s` (option_id INTEGER PRIMARY KEY," +
			" option_name TEXT NOT NULL UNIQUE, option_value TEXT NOT NULL, autoload TEXT NOT NULL DEFAULT 'yes')",
		maxPacket: 64 << 20,
		nameRange: sqliteNameRange,
		inspect: func(ctx context.Context, t Table) (schema, error) {
			exists, err := s.HasTable(ctx, t.Name)
			if err == nil && !exists {
				err = fmt.Errorf("%w: %s", ErrNoTable, t.Name)
			}
			return plainSchema(t), err
		},
		hasTable: "SELECT COUNT(*) FROM sqlite_schema WHERE type='table' AND name=?",
	}
	return nil
}

// sqliteNameRange has one lower bound. Given two, SQLite seeks to either and
// tests the other on each row, so every page would start from the first name.
func sqliteNameRange(column, prefix, after string) (string, []any) {
	lower := ">?"
	if after < prefix {
		lower, after = ">=?", prefix
	}
	return column + lower + " AND " + column + "<?", []any{after, prefix + "\x7f"}
}

// PurgeLog removes what has been deleted or overwritten from SQLite's write-ahead
// log, which keeps old pages until they happen to be written over. In the
// database file itself, secure_delete has zeroed them. It does nothing on MySQL.
func (s *Store) PurgeLog(ctx context.Context) error {
	if !s.Embedded() {
		return nil
	}
	var busy, frames, moved int
	if err := s.writer.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved); err != nil {
		return failure(err)
	}
	if busy != 0 {
		return fmt.Errorf("%w: a long read keeps deleted rows in the -wal file", ErrUnavailable)
	}
	return nil
}

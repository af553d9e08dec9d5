package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// The questions in this file are for diagnosis. None of them changes anything.

// ProbeSQLite fails unless path is a database that [Open] has made, and that
// this process may write. Open itself would create or convert the file.
func ProbeSQLite(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// Byte 18 of the header is 2 in WAL mode: https://www.sqlite.org/fileformat.html
	var header [19]byte
	if _, err := io.ReadFull(file, header[:]); err != nil || string(header[:16]) != "SQLite format 3\x00" || header[18] != 2 {
		return fmt.Errorf("%s is not a SQLite database that runctl has used", path)
	}
	return nil
}

// A ServerInfo describes a MySQL or MariaDB server.
type ServerInfo struct {
	Version  string
	ReadOnly bool
}

// Server describes the server. It is zero for SQLite.
func (s *Store) Server(ctx context.Context) (ServerInfo, error) {
	if s.Embedded() {
		return ServerInfo{}, nil
	}
	version, err := selectOne[string](ctx, s, "SELECT VERSION()")
	if err != nil {
		return ServerInfo{}, err
	}
	readOnly, err := s.readOnly(ctx)
	return ServerInfo{Version: version, ReadOnly: readOnly}, err
}

var hourlyLimit = regexp.MustCompile(`MAX_[A-Z]+_PER_HOUR [1-9][0-9]*`)

// HourlyLimits returns the account's limits on use, such as "MAX_QUERIES_PER_HOUR 75000".
func (s *Store) HourlyLimits(ctx context.Context) ([]string, error) {
	if s.Embedded() {
		return nil, nil
	}
	account, err := selectOne[string](ctx, s, "SHOW CREATE USER CURRENT_USER")
	return hourlyLimit.FindAllString(account, -1), err
}

// OptionsTables names the database's tables that look like WordPress's options.
func (s *Store) OptionsTables(ctx context.Context) (names []string, err error) {
	query := "SELECT TABLE_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA=DATABASE()" +
		" AND COLUMN_NAME='option_name' AND TABLE_NAME LIKE '%options' ORDER BY LENGTH(TABLE_NAME), 1"
	if s.Embedded() {
		query = "SELECT name FROM sqlite_schema WHERE type='table' AND name LIKE '%options' ORDER BY LENGTH(name), 1"
	}
	err = s.Select(ctx, &names, query)
	return names, err
}

// MissingGrants returns which of SELECT, INSERT, UPDATE and DELETE the account
// may not do on a table. EXPLAIN needs the privilege of the statement that it
// explains, however that was granted, and does not run it.
func (s *Store) MissingGrants(ctx context.Context, t Table) (missing []string, err error) {
	if s.Embedded() {
		return nil, nil
	}
	cols := columnsOf(t)
	for _, statement := range []string{
		"SELECT " + cols.value + " FROM " + quote(t) + " WHERE 0",
		"INSERT INTO " + quote(t) + " (" + cols.name + "," + cols.value + ") VALUES ('','')",
		"UPDATE " + quote(t) + " SET " + cols.value + "='' WHERE 0",
		"DELETE FROM " + quote(t) + " WHERE 0",
	} {
		_, err := s.reader.ExecContext(ctx, "EXPLAIN "+statement)
		// The two numbers are the lack of a privilege on a table, and on a column.
		if e, ok := errors.AsType[*mysql.MySQLError](err); ok && (e.Number == 1142 || e.Number == 1143) {
			missing = append(missing, strings.Fields(statement)[0])
		} else if err != nil {
			return nil, failure(err)
		}
	}
	return missing, nil
}

// ValueCharset returns the charset of a MySQL table's values.
func (s *Store) ValueCharset(ctx context.Context, t Table) (string, error) {
	return selectOne[string](ctx, s, "SELECT COALESCE(CHARACTER_SET_NAME,'binary') FROM information_schema.COLUMNS"+
		" WHERE TABLE_SCHEMA=DATABASE() AND TABLE_NAME=? AND COLUMN_NAME=?", t.Name, columnsOf(t).value)
}

// CopiesExactly reports whether a row, if it is read and then written, keeps its
// bytes. It does not if the connection's charset lacks some of its characters.
func (s *Store) CopiesExactly(ctx context.Context, key Key) (bool, error) {
	if s.Embedded() {
		return true, nil
	}
	charset, err := s.ValueCharset(ctx, key.Table)
	if err != nil {
		return false, err
	}
	cols := columnsOf(key.Table)
	changed := fmt.Sprintf("CAST(%[1]s AS BINARY)<>CAST(CONVERT(CONVERT(%[1]s USING %s) USING %s) AS BINARY)", cols.value, s.Charset().usable(), charset)
	n, err := selectOne[int](ctx, s, "SELECT COUNT(*)"+from(key.Table)+cols.name+"=? AND "+changed, key.Name)
	return n == 0, err
}

// Autoloaded names the rows of an options table that WordPress loads on every request.
func (s *Store) Autoloaded(ctx context.Context, t Table) (names []string, err error) {
	err = s.Select(ctx, &names, "SELECT option_name"+from(t)+"autoload IN ('yes','on','auto-on','auto') ORDER BY 1")
	return names, err
}

// An IdleTransaction holds row locks while its client does nothing.
type IdleTransaction struct {
	Connection int64
	Seconds    int
}

// IdleTransactions returns those on this database that have been idle for at
// least that long. It sees none if the server will not list them, as without the
// PROCESS privilege.
func (s *Store) IdleTransactions(ctx context.Context, least time.Duration) (idle []IdleTransaction, err error) {
	if s.Embedded() {
		return nil, nil
	}
	err = s.Select(ctx, &idle, "SELECT p.ID AS `connection`, p.TIME AS seconds FROM information_schema.INNODB_TRX t"+
		" JOIN information_schema.PROCESSLIST p ON p.ID=t.trx_mysql_thread_id"+
		" WHERE p.DB=DATABASE() AND p.COMMAND='Sleep' AND p.TIME>=? AND t.trx_rows_locked+t.trx_rows_modified>0", int(math.Ceil(least.Seconds())))
	// MySQL also refuses while any client's statement has a character beyond
	// utf8mb3, with an error that quotes the statement.
	if _, refused := errors.AsType[*mysql.MySQLError](err); refused {
		return nil, nil
	}
	return idle, err
}

func selectOne[T any](ctx context.Context, s *Store, query string, args ...any) (one T, err error) {
	var rows []T
	if err := s.Select(ctx, &rows, query, args...); err != nil {
		return one, err
	}
	if len(rows) == 0 {
		return one, fmt.Errorf("%w: it has no answer to %s", ErrUnavailable, query)
	}
	return rows[0], nil
}

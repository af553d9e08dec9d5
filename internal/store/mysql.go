package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
)

// ServerCharset is the [Options.Charset] that keeps the default of the server.
const ServerCharset = "DEFAULT"

const (
	poolSize = 16
	// ioTimeout ends a statement on a server that has gone silent. Statements
	// wait a second or two for a row lock, and no longer.
	ioTimeout = 5 * time.Second
)

func (s *Store) openMySQL(ctx context.Context) error {
	cfg, err := driverConfig(s.opts)
	if err != nil {
		return err
	}
	vars, err := serverVariables(ctx, cfg)
	if err != nil {
		return fmt.Errorf("connect to %s as %s: %w", cfg.Addr, cfg.User, err)
	}
	if vars["log_bin"] == "ON" && vars["binlog_format"] == "STATEMENT" {
		return errors.New("the server's binlog_format is STATEMENT, which forbids writes at READ COMMITTED: set it to ROW or MIXED")
	}
	maxPacket, err := strconv.Atoi(vars["max_allowed_packet"])
	if err != nil {
		return fmt.Errorf("read max_allowed_packet: %w", err)
	}
	cfg.MaxAllowedPacket = maxPacket - 1

	settings := "SET SESSION autocommit=1, completion_type=0, time_zone='+00:00', sql_safe_updates=0," +
		" sql_select_limit=18446744073709551615, sql_mode='STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'," +
		" innodb_lock_wait_timeout=1, lock_wait_timeout=1"
	if _, galera := vars["wsrep_sync_wait"]; galera {
		settings += ", wsrep_sync_wait=1"
	}
	if s.reader, err = openPool(cfg, settings); err != nil {
		return err
	}

	// The server must end the transaction of a process that froze inside it.
	// MySQL cannot tell that from an idle connection, so there we close idle
	// connections before it does.
	ttl := int(math.Ceil(s.opts.LockTTL.Seconds()))
	idleTimeout, maxIdle := "wait_timeout", s.opts.LockTTL/2
	if _, mariadb := vars["idle_transaction_timeout"]; mariadb {
		idleTimeout, maxIdle = "idle_transaction_timeout", time.Minute
	}
	cfg.ReadTimeout, cfg.WriteTimeout = ioTimeout, ioTimeout
	settings += fmt.Sprintf(", %s=%[2]d, net_read_timeout=%[2]d, net_write_timeout=%[2]d", idleTimeout, ttl)
	if s.writer, err = openPool(cfg, settings); err != nil {
		return errors.Join(err, s.reader.Close())
	}
	s.writer.SetConnMaxIdleTime(maxIdle)

	s.dialect = dialect{
		begin:       "BEGIN",
		clock:       "@@timestamp", // NOW(6), at a fraction of its cost for each row
		exact:       "CAST(CONVERT(%s USING " + vars["character_set_connection"] + ") AS BINARY)",
		digest:      "CONCAT(LENGTH(%[1]s),':',CRC32(%[1]s))",
		forUpdate:   " FOR UPDATE",
		skipLocked:  " SKIP LOCKED",
		keepOnClash: " ON DUPLICATE KEY UPDATE option_name=option_name",
		createTable: "CREATE TABLE IF NOT EXISTS `%s` (" +
			"option_id bigint unsigned NOT NULL AUTO_INCREMENT, option_name varchar(191) NOT NULL DEFAULT ''," +
			" option_value longtext NOT NULL, autoload varchar(20) NOT NULL DEFAULT 'yes'," +
			" PRIMARY KEY (option_id), UNIQUE KEY option_name (option_name), KEY autoload (autoload)" +
			") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci",
		maxPacket: maxPacket,
		hasPrefix: func(column, prefix string) (string, string) {
			return column + " LIKE ?", strings.ReplaceAll(prefix, "_", `\_`) + "%"
		},
		inspect:  s.inspectMySQL,
		hasTable: "SELECT COUNT(*) FROM information_schema.TABLES WHERE TABLE_SCHEMA=DATABASE() AND TABLE_NAME=?",
	}
	if _, err := s.reader.ExecContext(ctx, "SELECT 1"+s.dialect.forUpdate+s.dialect.skipLocked); err != nil {
		return errors.Join(fmt.Errorf("the server must be MySQL 8+ or MariaDB 10.6+, and is %s: %w", vars["version"], err),
			s.reader.Close(), s.writer.Close())
	}
	return nil
}

func driverConfig(opts Options) (*mysql.Config, error) {
	cfg := opts.MySQL.Clone()
	cfg.InterpolateParams = true // one round trip a statement, not three
	cfg.ClientFoundRows = true   // a conditional write counts the rows that it matched
	cfg.RejectReadOnly = true    // reconnect after a failover
	cfg.CheckConnLiveness = true
	cfg.ParseTime, cfg.ColumnsWithAlias = false, false
	cfg.Timeout = cmp.Or(cfg.Timeout, 2*time.Second)
	cfg.Logger = &mysql.NopLogger{} // each fault that it logs is also returned

	if NamesCharset(cfg) {
		return cfg, nil
	}
	return cfg, cfg.Apply(mysql.Charset(cmp.Or(opts.Charset, "utf8mb4"), cfg.Collation))
}

// NamesCharset reports whether cfg has a charset of its own.
func NamesCharset(cfg *mysql.Config) bool {
	bare := cfg.Clone()
	bare.Passwd = ""
	return strings.Contains(bare.FormatDSN(), "charset=") // the driver shows it no other way
}

func serverVariables(ctx context.Context, cfg *mysql.Config) (map[string]string, error) {
	db, err := openPool(cfg, "SET SESSION sql_select_limit=100")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*ioTimeout)
	defer cancel()
	var rows []struct {
		Name  string `db:"Variable_name"`
		Value string `db:"Value"`
	}
	err = db.SelectContext(ctx, &rows, "SHOW VARIABLES WHERE Variable_name IN ('version','log_bin','binlog_format',"+
		"'max_allowed_packet','character_set_connection','idle_transaction_timeout','wsrep_sync_wait')")
	vars := map[string]string{}
	for _, row := range rows {
		vars[row.Name] = row.Value
	}
	return vars, err
}

func openPool(cfg *mysql.Config, settings string) (*sqlx.DB, error) {
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	db := sqlx.NewDb(sql.OpenDB(preparingConnector{connector, settings}), "mysql")
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	db.SetConnMaxIdleTime(time.Minute)
	return db, nil
}

// A preparingConnector sets what we rely on for each connection, and so trusts
// no server default.
type preparingConnector struct {
	driver.Connector
	settings string
}

func (c preparingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	// Under REPEATABLE READ, a read made before the mutex is ours would fix a
	// stale snapshot for the rest of the transaction.
	for _, statement := range []string{"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", c.settings} {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

func (s *Store) inspectMySQL(ctx context.Context, t Table) (schema, error) {
	var engines []string
	err := s.Select(ctx, &engines, "SELECT COALESCE(ENGINE,'a view') FROM information_schema.TABLES"+
		" WHERE TABLE_SCHEMA=DATABASE() AND TABLE_NAME=?", t.Name)
	switch {
	case err != nil:
		return schema{}, err
	case len(engines) == 0:
		return schema{}, fmt.Errorf("%w: %s", ErrNoTable, t.Name)
	case engines[0] != "InnoDB":
		return schema{}, fmt.Errorf("table %[1]s is %[2]s, which has no transactions: run ALTER TABLE %[1]s ENGINE=InnoDB", t.Name, engines[0])
	}

	// Indexing plugins rearrange these keys, so their names are looked up.
	var indexes []struct{ Name, Col string }
	err = s.Select(ctx, &indexes, "SELECT INDEX_NAME AS name, MIN(COLUMN_NAME) AS col FROM information_schema.STATISTICS"+
		" WHERE TABLE_SCHEMA=DATABASE() AND TABLE_NAME=? AND NON_UNIQUE=0 GROUP BY INDEX_NAME HAVING COUNT(*)=1", t.Name)
	if err != nil {
		return schema{}, err
	}
	// Left to choose, the server scans a small table, and so locks it whole.
	sc, cols := plainSchema(t), columnsOf(t)
	hints := map[string]string{}
	for _, index := range indexes {
		hints[index.Col] = " FORCE INDEX (`" + index.Name + "`)"
	}
	if hints[cols.name] == "" && t.Network == 0 {
		return schema{}, fmt.Errorf("table %[1]s has no unique key on option_name: remove duplicate names, then run ALTER TABLE %[1]s ADD UNIQUE KEY (option_name)", t.Name)
	}
	sc.byName += hints[cols.name]
	sc.byID += hints[cols.id]
	sc.delete = "DELETE " + quote(t) + " FROM " // only this form takes a hint
	return sc, nil
}

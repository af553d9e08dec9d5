package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
)

// ServerCharset is the [Options.Charset] that keeps the default of the server.
const ServerCharset = "DEFAULT"

// ioTimeout ends a statement on a server that has gone silent. Statements wait a
// second or two for a row lock, and no longer.
const ioTimeout = 5 * time.Second

func (s *Store) openMySQL(ctx context.Context) error {
	cfg, err := driverConfig(s.opts)
	if err != nil {
		return err
	}
	vars, err := s.serverVariables(ctx, cfg)
	if err != nil {
		return fmt.Errorf("connect to %s as %s: %w", cfg.Addr, cfg.User, err)
	}
	if err := vars.checkGuarantees(); err != nil {
		return err
	}
	s.dialect = s.mysqlDialect(vars)
	if err := s.openPools(cfg, vars); err != nil {
		return err
	}
	if _, err := s.reader.ExecContext(ctx, "SELECT 1 FOR UPDATE SKIP LOCKED"); err != nil {
		return errors.Join(fmt.Errorf("the server must be MySQL 8+ or MariaDB 10.6+, and is %s: %w", vars["version"], err),
			s.reader.Close(), s.writer.Close())
	}
	// When Galera aborts a transaction between two statements of a packet, it goes on with
	// the rest of them, and commits each by itself.
	s.dialect.galera = vars["wsrep_on"] == "ON"
	s.dialect.multiStatements = !s.dialect.galera && s.takesMultiStatements(ctx)
	return nil
}

func (s *Store) openPools(cfg *mysql.Config, vars variables) (err error) {
	cfg.MaxAllowedPacket = s.dialect.maxPacket - 1
	if err := cfg.Apply(mysql.Charset(string(s.Charset().usable()), "")); err != nil {
		return err
	}
	size := cmp.Or(s.opts.Connections, vars.connections())
	settings := "SET SESSION autocommit=1, completion_type=0, time_zone='+00:00'," +
		" sql_safe_updates=0, sql_select_limit=18446744073709551615, sql_mode='STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'," +
		" innodb_lock_wait_timeout=1, lock_wait_timeout=1"
	if vars.has("wsrep_sync_wait") {
		settings += ", wsrep_sync_wait=1"
	}
	s.reader, err = s.openPool(cfg, settings, size/2)
	if err != nil {
		return err
	}

	// The server must end the transaction of a process that froze inside it.
	// MySQL cannot tell that from an idle connection, so there we close idle
	// connections before it does.
	ttl := int(math.Ceil(s.opts.LockTTL.Seconds()))
	idleTimeout, maxIdle := "wait_timeout", s.opts.LockTTL/2
	if vars.has("idle_transaction_timeout") {
		idleTimeout, maxIdle = "idle_transaction_timeout", time.Minute
	}
	cfg.ReadTimeout, cfg.WriteTimeout = ioTimeout, ioTimeout
	settings += fmt.Sprintf(", %s=%[2]d, net_read_timeout=%[2]d, net_write_timeout=%[2]d", idleTimeout, ttl)
	s.writer, err = s.openPool(cfg, settings, size-size/2)
	if err != nil {
		return errors.Join(err, s.reader.Close())
	}
	s.writer.SetConnMaxIdleTime(maxIdle)
	return nil
}

func (s *Store) mysqlDialect(vars variables) dialect {
	charset := Charset(vars["character_set_connection"])
	if charset == "utf8" { // its name before MySQL 8.0.30
		charset = UTF8MB3
	}
	textCharset := charset
	if charset.multibyte() {
		textCharset = UTF8MB4
	}
	return dialect{
		charset:     charset,
		begin:       "BEGIN",
		clock:       "CAST(ROUND(@@timestamp*1e6) AS SIGNED)", // NOW(6), at a fraction of its cost for each row
		bytes:       "CAST(CONVERT(%s USING " + string(charset.usable()) + ") AS BINARY)",
		text:        "CAST(CONVERT(%s USING " + string(textCharset) + ") AS BINARY)",
		digest:      "CONCAT(LENGTH(%[1]s),':',CRC32(%[1]s))",
		keepOnClash: " ON DUPLICATE KEY UPDATE option_name=option_name",
		createTable: "CREATE TABLE IF NOT EXISTS `%s` (" +
			"option_id bigint unsigned NOT NULL AUTO_INCREMENT, option_name varchar(191) NOT NULL DEFAULT ''," +
			" option_value longtext NOT NULL, autoload varchar(20) NOT NULL DEFAULT 'yes'," +
			" PRIMARY KEY (option_id), UNIQUE KEY option_name (option_name), KEY autoload (autoload)" +
			") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci",
		maxPacket: vars.number("max_allowed_packet"),
		nameRange: func(column, prefix, after string) (string, []any) {
			return column + " LIKE ? AND " + column + ">?", []any{strings.ReplaceAll(prefix, "_", `\_`) + "%", after}
		},
		inspect:  s.inspectMySQL,
		hasTable: "SELECT COUNT(*) FROM information_schema.TABLES WHERE TABLE_SCHEMA=DATABASE() AND TABLE_NAME=?",
	}
}

func driverConfig(opts Options) (*mysql.Config, error) {
	cfg := opts.MySQL.Clone()
	cfg.InterpolateParams = false // see [connector]
	cfg.ClientFoundRows = true    // a conditional write counts the rows that it matched
	cfg.RejectReadOnly = false    // it would make a refused COMMIT look like a broken one
	cfg.CheckConnLiveness, cfg.MultiStatements = true, true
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

func (s *Store) serverVariables(ctx context.Context, cfg *mysql.Config) (variables, error) {
	db, err := s.openPool(cfg, "SET SESSION sql_select_limit=100", 1)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*ioTimeout)
	defer cancel()
	return readVariables(ctx, db, "SESSION", startVariables)
}

func (s *Store) openPool(cfg *mysql.Config, settings string, size int) (*sqlx.DB, error) {
	driverConnector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	db := sqlx.NewDb(sql.OpenDB(&connector{
		Connector: driverConnector, settings: settings, generation: &s.generation,
		charset: s.dialect.charset.usable(), maxPacket: s.dialect.maxPacket,
	}), "mysql")
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(time.Minute)
	return db, nil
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

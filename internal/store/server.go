package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jmoiron/sqlx"
)

// The bounds on the connections that we open unless told how many.
const (
	// MinConnections is one for transactions and one for reads.
	MinConnections = 2
	maxConnections = 32
)

// variables are some of a server's settings. One that it lacks is absent.
type variables map[string]string

// readVariables reads the SESSION or GLOBAL values of a list of quoted names.
func readVariables(ctx context.Context, db *sqlx.DB, scope, names string) (variables, error) {
	var rows []struct {
		Name  string `db:"Variable_name"`
		Value string `db:"Value"`
	}
	err := db.SelectContext(ctx, &rows, "SHOW "+scope+" VARIABLES WHERE Variable_name IN ("+names+")")
	vars := variables{}
	for _, row := range rows {
		vars[row.Name] = row.Value
	}
	return vars, err
}

// startVariables are those that [Open] decides by.
const startVariables = "'version','log_bin','binlog_format','max_allowed_packet','character_set_connection'," +
	"'idle_transaction_timeout','wsrep_on','wsrep_sync_wait','max_connections','max_user_connections'," +
	"'group_replication_group_name','group_replication_single_primary_mode'"

func (v variables) has(name string) bool {
	_, ok := v[name]
	return ok
}

func (v variables) number(name string) int {
	n, _ := strconv.Atoi(v[name]) // 0 stands for a variable that is absent
	return n
}

// checkGuarantees refuses a server on which a mutex row would not be enough.
func (v variables) checkGuarantees() error {
	switch {
	case v["log_bin"] == "ON" && v["binlog_format"] == "STATEMENT":
		return errors.New("the server's binlog_format is STATEMENT, which forbids writes at READ COMMITTED: set it to ROW or MIXED")
	case v["group_replication_group_name"] != "" && v["group_replication_single_primary_mode"] == "OFF":
		return errors.New("the server is in multi-primary Group Replication, where a member can answer from stale rows: " +
			"switch the group to single-primary mode, and point --db at the primary")
	}
	return nil
}

// connections returns how many to open: three tenths of what the server or the
// account allows, since WordPress has to make do with the rest. The session's
// max_user_connections is the account's own limit, where it has one.
func (v variables) connections() int {
	n := maxConnections
	for _, limit := range []int{v.number("max_connections"), v.number("max_user_connections")} {
		if limit > 0 {
			n = min(n, limit*3/10)
		}
	}
	return max(n, MinConnections)
}

// Ping fails with [ErrUnavailable] unless the database answers, and with
// [ErrReadOnly] if it takes no writes.
func (s *Store) Ping(ctx context.Context, t Table) error {
	// A Galera node that has lost its cluster answers only statements that use no table.
	if err := s.View(ctx, []Key{t.Key(guards[0])}, func(*Tx) error { return nil }); err != nil {
		return err
	}
	readOnly, err := s.readOnly(ctx)
	if readOnly {
		s.reconnect()
		s.availability.noteOutage()
		return ErrReadOnly
	}
	return err
}

func (s *Store) readOnly(ctx context.Context) (bool, error) {
	if s.Embedded() {
		return false, nil
	}
	vars, err := readVariables(ctx, s.reader, "GLOBAL", "'read_only','innodb_read_only','transaction_read_only','tx_read_only'")
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	for _, value := range vars {
		if value != "OFF" {
			return true, nil
		}
	}
	return false, nil
}

// reconnect retires every connection. After a failover they lead to the old
// primary, while the address leads to the new one.
func (s *Store) reconnect() { s.generation.Add(1) }

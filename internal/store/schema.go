package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// guards are permanent rows that sort before and after all others of ours, in
// any collation. Inserting a name that was lately deleted locks the gaps
// beside it in the unique key; the guards keep those gaps away from
// WordPress's options.
var guards = []string{Prefix + "0_guard", Prefix + "z_guard"}

// phpGuards do the same for agents-api's mutex rows. PHP deletes those on
// release, so we insert them again and again.
var phpGuards = []string{"_agents_api_run_a_guard", "_agents_api_run_z_guard"}

// columns names a table's columns.
type columns struct{ id, name, value string }

func columnsOf(t Table) columns {
	if t.Network != 0 {
		return columns{id: "meta_id", name: "meta_key", value: "meta_value"}
	}
	return columns{id: "option_id", name: "option_name", value: "option_value"}
}

// A schema is how locking statements refer to a table.
type schema struct{ byName, byID, delete string }

func plainSchema(t Table) schema {
	return schema{byName: quote(t), byID: quote(t), delete: "DELETE FROM "}
}

func quote(t Table) string { return "`" + t.Name + "`" }

// from returns the FROM clause of a plain read, ready for a further condition.
func from(t Table) string {
	if t.Network != 0 {
		return fmt.Sprintf(" FROM %s WHERE site_id=%d AND ", quote(t), t.Network)
	}
	return " FROM " + quote(t) + " WHERE "
}

// repeat returns n copies of an SQL fragment, with sep between them.
func repeat(fragment, sep string, n int) string {
	return strings.Repeat(fragment+sep, n-1) + fragment
}

// in returns the IN clause for values, and its arguments.
func in[T any](values []T) (string, []any) {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = v
	}
	return " IN (" + repeat("?", ",", len(values)) + ")", args
}

// HasTable reports whether the database has a table of that name.
func (s *Store) HasTable(ctx context.Context, name string) (bool, error) {
	var counts []int
	err := s.Select(ctx, &counts, s.dialect.hasTable, name)
	return err == nil && counts[0] > 0, err
}

// CreateTable creates WordPress's standard options table, unless it exists.
func (s *Store) CreateTable(ctx context.Context, t Table) error {
	if exists, err := s.HasTable(ctx, t.Name); exists || err != nil {
		return err
	}
	_, err := s.reader.ExecContext(ctx, fmt.Sprintf(s.dialect.createTable, t.Name))
	return err
}

// CheckTable fails with [ErrNoTable], or with the fix for a table that is not
// transactional or lacks its unique key.
func (s *Store) CheckTable(ctx context.Context, t Table) error {
	_, err := s.schema(ctx, t)
	return err
}

func (s *Store) schema(ctx context.Context, t Table) (schema, error) {
	if sc, ok := s.schemas.Load(t); ok {
		return sc.(schema), nil
	}
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	sc, err := s.dialect.inspect(ctx, t)
	if err == nil {
		s.schemas.Store(t, sc)
	}
	return sc, err
}

// checkedSchema is schema for the table of a mutex, which [Store.guard] has checked.
func (s *Store) checkedSchema(t Table) schema {
	sc, _ := s.schemas.Load(t)
	return sc.(schema)
}

// guard readies an options table for this process's first write to it under a
// mutex of this kind.
func (s *Store) guard(ctx context.Context, mutex Key) error {
	t, guards := mutex.Table, guards
	if !strings.HasPrefix(mutex.Name, Prefix) {
		guards = slices.Concat(phpGuards, guards)
	}
	if _, ok := s.guarded.Load(t.Key(guards[0])); ok {
		return nil
	}
	// Calls share one try, or a locked table would take a connection for each.
	_, err, _ := s.guarding.Do(t.Key(guards[0]).String(), func() (any, error) {
		return nil, s.insertGuards(context.WithoutCancel(ctx), t, guards)
	})
	return err
}

func (s *Store) insertGuards(ctx context.Context, t Table, guards []string) error {
	if err := s.CheckTable(ctx, t); err != nil {
		return err
	}
	found, err := s.reads.Do(ctx, t, t.Keys(guards...)...)
	if err != nil {
		return err
	}
	for _, name := range guards {
		if found.rows[t.Key(name)].exists() {
			continue
		}
		_, err := s.writer.ExecContext(ctx, "INSERT INTO "+quote(t)+" (option_name,option_value,autoload) VALUES (?,'','no')", name)
		if err != nil && causeOf(err) != causeConflict {
			return err
		}
	}
	s.guarded.Store(t.Key(guards[0]), struct{}{})
	return nil
}

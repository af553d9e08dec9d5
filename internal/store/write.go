package store

import (
	"context"
	"iter"
	"strconv"
)

// An edit is one physical row to insert, update or delete.
type edit struct {
	id          int64
	name, value string
	seen        string // for a conditional row: the bytes that it must still have
}

// An editKind is the statement that carries an edit. Statements run in this
// order, the likeliest to conflict first.
type editKind struct {
	verb        int
	conditional bool
	// autoload is never one of the values that WordPress autoloads. Conditional rows
	// get "off", as Data Machine's leases do, and all others "no".
	autoload string
}

const (
	verbInsert = iota
	verbUpdate
	verbDelete
	verbDeleteByName
)

var (
	insertConditional = editKind{verb: verbInsert, conditional: true, autoload: "off"}
	insertPlain       = editKind{verb: verbInsert, autoload: "no"}
	// touchConditional precedes the update of a row that keeps its bytes. Galera
	// certifies only real changes, so we make one and then undo it.
	touchConditional  = editKind{verb: verbUpdate, conditional: true, autoload: "no"}
	updateConditional = editKind{verb: verbUpdate, conditional: true, autoload: "off"}
	updatePlain       = editKind{verb: verbUpdate, autoload: "no"}
	deleteConditional = editKind{verb: verbDelete, conditional: true}
	deletePlain       = editKind{verb: verbDelete}
	deleteUnread      = editKind{verb: verbDeleteByName}

	editOrder = []editKind{insertConditional, insertPlain, touchConditional, updateConditional, deleteConditional, updatePlain, deletePlain, deleteUnread}
)

// writes returns the batch's writes in as few statements as fit, and notes the rows
// that they change.
func (t *transaction) writes(ctx context.Context) (trip []statement, err error) {
	var dirty []Key
	for key, c := range t.rows.cells {
		if c.dirty {
			dirty = append(dirty, key)
		}
		if c.dirty && c.value == nil {
			t.knownIDs.forget(key)
		}
	}
	for table, names := range byTable(dirty) {
		edits := map[editKind][]edit{}
		for _, name := range names {
			if t.rows.cells[table.Key(name)].plan(name, edits) {
				t.changed = append(t.changed, table.Key(name))
			}
		}
		for _, kind := range editOrder {
			for chunk := range chunks(edits[kind], min(t.dialect.maxPacket/4, 1<<20)) {
				st, err := t.write(ctx, table, kind, chunk)
				if err != nil {
					return nil, err
				}
				trip = append(trip, st)
			}
		}
	}
	return trip, nil
}

// plan adds the edits that make the stored row what the cell says, and reports
// whether there are any.
func (c *cell) plan(name string, edits map[editKind][]edit) bool {
	e := edit{name: name}
	if c.value != nil {
		e.value = c.value.Encode()
	}
	insert, update, remove := insertPlain, updatePlain, deletePlain
	if c.conditional {
		insert, update, remove = insertConditional, updateConditional, deleteConditional
		e.seen = c.stored.value
	}
	var kinds []editKind
	switch exists := c.stored.exists(); {
	case c.unread && c.value == nil:
		edits[deleteUnread] = append(edits[deleteUnread], e)
		return true
	case !exists && c.value != nil:
		edits[insert] = append(edits[insert], e)
		return true
	case !exists:
	case c.value == nil:
		kinds = []editKind{remove}
	case e.value != c.stored.value:
		kinds = []editKind{update}
	case c.conditional:
		kinds = []editKind{touchConditional, update}
	}
	for _, kind := range kinds {
		for _, e.id = range c.stored.ids {
			edits[kind] = append(edits[kind], e)
		}
	}
	return len(kinds) > 0
}

// chunks splits edits into statements of about budget bytes. Hex doubles
// that. A larger row goes alone, as a bound parameter if need be.
func chunks(edits []edit, budget int) iter.Seq[[]edit] {
	return func(yield func([]edit) bool) {
		for len(edits) > 0 {
			n, size := 0, 0
			for n < min(len(edits), maxRows/2) {
				size += len(edits[n].value) + len(edits[n].seen) + 256
				if size > budget && n > 0 {
					break
				}
				n++
			}
			if !yield(edits[:n]) {
				return
			}
			edits = edits[n:]
		}
	}
}

// write returns one statement. If it names rows by id, it must match them all.
func (t *transaction) write(ctx context.Context, table Table, kind editKind, edits []edit) (st statement, err error) {
	if len(edits[0].value) > t.rows.maxValue { // so large a row is alone
		return st, ErrTooLarge
	}
	sc, err := t.schema(ctx, table)
	switch kind.verb {
	case verbInsert:
		st.sql, st.args = insertStatement(table, kind, edits)
		return st, err
	case verbDeleteByName:
		for _, e := range edits {
			st.args = append(st.args, e.name)
		}
		st.sql = sc.delete + sc.byName + " WHERE option_name IN (" + repeat("?", ",", len(edits)) + ")"
		return st, err
	case verbUpdate:
		st.sql, st.args = updateStatement(table, sc, kind, edits)
	case verbDelete:
		st.sql = sc.delete + sc.byID
	}
	where, args := t.whereClause(columnsOf(table), kind, edits)
	return statement{sql: st.sql + where, args: append(st.args, args...), rows: len(edits), mismatch: errConflict}, err
}

func insertStatement(table Table, kind editKind, edits []edit) (string, []any) {
	cols, third := " (option_name,option_value,autoload)", "'"+kind.autoload+"'"
	if table.Network != 0 {
		cols, third = " (meta_key,meta_value,site_id)", strconv.FormatInt(table.Network, 10)
	}
	args := make([]any, 0, 2*len(edits))
	for _, e := range edits {
		args = append(args, e.name, e.value)
	}
	return "INSERT INTO " + quote(table) + cols + " VALUES " + repeat("(?,?,"+third+")", ",", len(edits)), args
}

func updateStatement(table Table, sc schema, kind editKind, edits []edit) (string, []any) {
	cols := columnsOf(table)
	value, args := "?", []any{edits[0].value}
	if len(edits) > 1 {
		value, args = byID(cols, edits, func(e edit) any { return e.value })
	}
	query := "UPDATE " + sc.byID + " SET " + cols.value + "=" + value
	if table.Network == 0 {
		query += ",autoload='" + kind.autoload + "'"
	}
	return query, args
}

func (t *transaction) whereClause(cols columns, kind editKind, edits []edit) (string, []any) {
	ids := make([]int64, len(edits))
	for i, e := range edits {
		ids[i] = e.id
	}
	list, args := in(ids)
	where := " WHERE " + cols.id + list
	if !kind.conditional {
		return where, args
	}
	seen, seenArgs := byID(cols, edits, func(e edit) any { return []byte(e.seen) })
	return where + " AND " + t.bytesOf(cols.value) + "=" + seen, append(args, seenArgs...)
}

// byID returns an expression that gives each edit's row its own argument.
func byID(cols columns, edits []edit, arg func(edit) any) (string, []any) {
	args := make([]any, 0, 2*len(edits))
	for _, e := range edits {
		args = append(args, e.id, arg(e))
	}
	return "CASE " + cols.id + " " + repeat("WHEN ? THEN ?", " ", len(edits)) + " END", args
}

package store

import (
	"context"
	"iter"
	"slices"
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
)

var (
	insertConditional = editKind{verbInsert, true, "off"}
	insertPlain       = editKind{verbInsert, false, "no"}
	// touchConditional precedes the update of a row that keeps its bytes. Galera
	// certifies only real changes, so we make one and then undo it.
	touchConditional  = editKind{verbUpdate, true, "no"}
	updateConditional = editKind{verbUpdate, true, "off"}
	updatePlain       = editKind{verbUpdate, false, "no"}
	deleteConditional = editKind{verb: verbDelete, conditional: true}
	deletePlain       = editKind{verb: verbDelete}

	editOrder = []editKind{insertConditional, insertPlain, touchConditional, updateConditional, deleteConditional, updatePlain, deletePlain}
)

// write sends the batch's writes in as few statements as fit, and returns the
// rows that it wrote.
func (t *transaction) write(ctx context.Context) (changed []Key, err error) {
	var dirty []Key
	for key, c := range t.rows.cells {
		if c.dirty {
			dirty = append(dirty, key)
		}
	}
	for table, names := range byTable(dirty) {
		edits := map[editKind][]edit{}
		for _, name := range names {
			if t.rows.cells[table.Key(name)].plan(name, edits) {
				changed = append(changed, table.Key(name))
			}
		}
		for _, kind := range editOrder {
			for chunk := range chunks(edits[kind], min(t.dialect.maxPacket/4, 1<<20)) {
				if err := t.apply(ctx, table, kind, chunk); err != nil {
					return nil, err
				}
			}
		}
	}
	return changed, nil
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
	switch exists := len(c.stored.ids) > 0; {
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
				if size += len(edits[n].value) + len(edits[n].seen) + 256; size > budget && n > 0 {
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

// apply runs one statement, which must match every row that it names.
func (t *transaction) apply(ctx context.Context, table Table, kind editKind, edits []edit) error {
	if len(edits[0].value) > t.rows.maxValue { // so large a row is alone
		return ErrTooLarge
	}
	sc, err := t.schema(ctx, table)
	if err != nil {
		return err
	}
	var query string
	var args []any
	switch kind.verb {
	case verbInsert:
		query, args = insertStatement(table, kind, edits)
	case verbUpdate:
		query, args = updateStatement(table, sc, kind, edits)
	case verbDelete:
		query = sc.delete + sc.byID
	}
	if kind.verb != verbInsert {
		where, whereArgs := t.whereClause(columnsOf(table), kind, edits)
		query, args = query+where, slices.Concat(args, whereArgs)
	}
	n, err := t.exec(ctx, query, args...)
	if err == nil && n != len(edits) {
		return errConflict
	}
	return err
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

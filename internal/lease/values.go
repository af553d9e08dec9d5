package lease

import (
	"context"
	"fmt"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// A valueRow is a fenced value of ours. One shared with PHP is the bare text.
type valueRow struct {
	record.Base
	Value *string `json:"value"`
}

func (r valueRow) Valid() bool { return r.Value != nil }

// Value returns a fenced value, or nil if it has never been set.
func (s *Service) Value(ctx context.Context, t store.Table, key string) (value *string, err error) {
	err = s.store.View(ctx, []store.Key{valueKey(t, key)}, func(tx *store.Tx) (err error) {
		value, err = readValue(tx, t, key)
		return err
	})
	return value, err
}

// Swap sets a value if it is expected, where nil is absent, and if token still
// holds the lease when that commits.
func (s *Service) Swap(ctx context.Context, t store.Table, name, token, key string, expected *string, value string) error {
	if SharedValue(key) && phpserial.IsSerialized(value) {
		return fmt.Errorf("%w: value looks serialized, and WordPress would unserialize it", ErrInvalid)
	}
	p, row := rowsOf(t, name), valueKey(t, key)
	return s.store.Update(ctx, []store.Key{p.mutex}, []store.Key{p.row, row}, func(tx *store.Tx) error {
		if _, err := p.readHeld(tx, token); err != nil {
			return err
		}
		current, err := readValue(tx, t, key)
		if err != nil {
			return err
		}
		if (current == nil) != (expected == nil) || (current != nil && *current != *expected) {
			return ErrValueChanged
		}
		if SharedValue(key) && !tx.Charset().Carries(value) {
			return fmt.Errorf("value: %w", store.ErrUnstorable)
		}
		// PHP may take the lease, and another lease's holder may set the value.
		for _, relied := range []store.Key{p.row, row} {
			if err := tx.RequireUnchanged(relied); err != nil {
				return err
			}
		}
		if SharedValue(key) {
			return tx.Put(row, store.Text(value))
		}
		stored, err := record.GetOrZero[valueRow](tx, row)
		if err != nil {
			return err
		}
		stored.Value = &value
		return record.Put(tx, row, stored)
	})
}

func readValue(tx *store.Tx, t store.Table, key string) (*string, error) {
	row := valueKey(t, key)
	text, ok, err := tx.Get(row)
	switch {
	case !ok:
		return nil, err
	case SharedValue(key):
		return &text, nil
	}
	decoded, err := record.Decode[valueRow](row, text)
	if err != nil {
		return nil, err
	}
	return decoded.Value, nil
}

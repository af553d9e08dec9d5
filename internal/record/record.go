// Package record names and encodes the rows that are runctl's own.
//
// A name is a fixed prefix, a kind and a SHA-256, so callers' text never
// becomes an option name. A value is JSON in ASCII, which any table charset
// holds, inside an envelope that carries the format's version and the row's own
// name:
//
//	{"v":3,"name":"runctl_run_<64 hex>","data":{…}}
//
// Fields of the data that this release does not know are written back as they
// were read, so a later release can add one without raising the version. A row of an
// earlier format is upgraded as it is read, and stored in this one when it next changes.
//
// A row that does not decode, or has another shape or name or a later version, is
// corrupt. It is never read as missing.
package record

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/store"
)

// Version is the format that this release writes. It reads every earlier one too.
const Version = 3

// A Kind is a family of rows. Kinds sort between the store's guard rows. Each is declared
// beside its row, and package catalog lists them all.
type Kind string

// The kinds that all packages use.
const (
	Lock       Kind = "lock"       // a mutex, in PHP's format
	Quarantine Kind = "quarantine" // the bytes of a corrupt row that an operator quarantined
)

// Prefix begins the name of every row of this kind.
func (k Kind) Prefix() string { return store.Prefix + string(k) + "_" }

// Key names the row of this kind that has the hash.
func (k Kind) Key(t store.Table, hash string) store.Key { return t.Key(k.Prefix() + hash) }

// Names reports whether key names a row of this kind.
func (k Kind) Names(key store.Key) bool { return strings.HasPrefix(key.Name, k.Prefix()) }

// HashOf is the inverse of [Kind.Key].
func (k Kind) HashOf(key store.Key) string { return strings.TrimPrefix(key.Name, k.Prefix()) }

// Hash joins parts, each after its length so that no two lists collide, and
// returns their SHA-256 in hex.
func Hash(parts ...string) string {
	joined := make([]byte, 0, 256)
	for _, part := range parts {
		joined = append(binary.BigEndian.AppendUint32(joined, uint32(len(part))), part...)
	}
	sum := sha256.Sum256(joined)
	return string(hex.AppendEncode(joined[:0], sum[:]))
}

// NewID returns prefix and 128 random bits in hex.
func NewID(prefix string) string {
	var id [16]byte
	rand.Read(id[:])
	return prefix + hex.EncodeToString(id[:])
}

// A Shape is the data of a row: a struct that embeds [Base].
type Shape interface {
	// Valid reports whether a decoded row is whole.
	Valid() bool
	hasBase()
}

// Unknown holds the fields of a stored object that this release does not know. A
// struct keeps them in a field with the tag json:",embed".
type Unknown = jsontext.Value

// Base is what the data of every row has.
type Base struct {
	Unknown Unknown `json:",embed"`
	// UpgradedFrom is the format that the row was read from, if that is an earlier one.
	UpgradedFrom int `json:"-"`
}

// Upgrade turns the data of an earlier format into that of this one. A kind whose meaning
// has changed declares its own.
func (*Base) Upgrade(int) {}

func (Base) hasBase() {} //nolint:unused // it makes Shape require a Base

func (b *Base) base() *Base { return b }

type upgrader interface {
	Upgrade(from int)
	base() *Base
}

type envelope[T any] struct {
	Version int    `json:"v"`
	Name    string `json:"name"`
	Data    *T     `json:"data"`
}

// Get reads a row, and returns nil if it does not exist.
func Get[T Shape](tx *store.Tx, key store.Key) (*T, error) {
	value, ok, err := tx.Get(key)
	if !ok {
		return nil, err
	}
	return Decode[T](key, value)
}

// GetOrZero is Get for a kind whose zero value stands for a missing row.
func GetOrZero[T Shape](tx *store.Tx, key store.Key) (T, error) {
	data, err := Get[T](tx, key)
	return *cmp.Or(data, new(T)), err
}

// ReadOrZero is [GetOrZero] outside any transaction.
func ReadOrZero[T Shape](ctx context.Context, st *store.Store, key store.Key) (data T, err error) {
	err = st.View(ctx, []store.Key{key}, func(tx *store.Tx) (err error) {
		data, err = GetOrZero[T](tx, key)
		return err
	})
	return data, err
}

// Need reads a row that another row refers to, so that its absence is corrupt.
// It returns nil only if an operator has quarantined the row.
func Need[T Shape](tx *store.Tx, key store.Key) (*T, error) {
	data, err := Get[T](tx, key)
	if data != nil || err != nil {
		return data, err
	}
	return nil, Missing(tx, key)
}

// Missing returns the error for an absent row that another refers to, or nil if it was quarantined.
func Missing(tx *store.Tx, key store.Key) error {
	if _, quarantined, err := tx.Get(QuarantineKey(key)); quarantined || err != nil {
		return err
	}
	return store.Corrupt(key, "is missing")
}

// QuarantineKey names the row that keeps key's bytes once it is quarantined.
func QuarantineKey(key store.Key) store.Key { return Quarantine.Key(key.Table, Hash(key.Name)) }

// Decode decodes a row's value, or fails with [store.ErrCorrupt].
func Decode[T Shape](key store.Key, value string) (*T, error) {
	var row envelope[T]
	raw := jsontext.Value(value)
	if strings.Contains(value, `\u`) {
		// Callers' JSON must lose our escapes, to have the size that it came with.
		_ = raw.Format() // Unmarshal reports the same fault
	}
	err := json.Unmarshal(raw, &row, json.RejectUnknownMembers(true))
	switch {
	case row.Version > Version:
		return nil, store.Corrupt(key, fmt.Sprintf("has format version %d, and this release reads up to %d", row.Version, Version))
	case err != nil, row.Version < 1, row.Data == nil, !(*row.Data).Valid():
		return nil, store.Corrupt(key, "does not have the shape of its kind")
	case row.Name != key.Name:
		return nil, store.Corrupt(key, "holds another row's data")
	}
	if row.Version < Version {
		data := any(row.Data).(upgrader)
		data.Upgrade(row.Version)
		data.base().UpgradedFrom = row.Version
	}
	return row.Data, nil
}

// Check fails with [store.ErrCorrupt] unless the row decodes.
func Check[T Shape](row store.Row) error {
	_, err := Decode[T](row.Key, row.Value)
	return err
}

// Put creates or replaces a row.
func Put[T Shape](tx *store.Tx, key store.Key, data T) error {
	value, err := encode(key, data)
	if err != nil {
		return err
	}
	return tx.Put(key, value)
}

// Insert creates a row whose name cannot have been used. See [store.Tx.Insert].
func Insert[T Shape](tx *store.Tx, key store.Key, data T) error {
	value, err := encode(key, data)
	if err != nil {
		return err
	}
	return tx.Insert(key, value)
}

func encode[T Shape](key store.Key, data T) (store.Text, error) {
	raw, err := json.Marshal(envelope[T]{Version, key.Name, &data}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return "", fmt.Errorf("encode %s: %w", key, err)
	}
	return store.Text(escape(raw)), nil
}

// MaxEscape is how many times its own size a text can take in a row.
const MaxEscape = len(`\u0000`)

// Size returns how many bytes a value takes in a row.
func Size(value any) (int, error) {
	raw, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return len(escape(raw)), err
}

// escape writes the characters of JSON that are not ASCII as \u escapes.
func escape(raw []byte) string {
	const digits = "0123456789abcdef"
	var out strings.Builder
	out.Grow(len(raw))
	plain := 0
	for i := 0; i < len(raw); {
		if raw[i] < utf8.RuneSelf {
			i++
			continue
		}
		out.Write(raw[plain:i])
		r, size := utf8.DecodeRune(raw[i:])
		for _, u := range utf16.AppendRune(make([]uint16, 0, 2), r) {
			out.Write([]byte{'\\', 'u', digits[u>>12], digits[u>>8&15], digits[u>>4&15], digits[u&15]})
		}
		i += size
		plain = i
	}
	out.Write(raw[plain:])
	return out.String()
}

package model

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// maxValues bounds the memory that one document takes once it is parsed.
const maxValues = 100_000

// lenient accepts half a character, which a delta may begin or end with.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// A node is a JSON value that can be changed. It keeps the order of an object's fields,
// and keeps a string escaped, so that joining two strings mends a character that was
// split between them. A nil node is a missing value, and can be read like any other.
type node struct {
	kind jsontext.Kind
	// raw is a number or a literal, or what stands between a string's quotes.
	raw    []byte
	items  []*node
	names  []string
	fields map[string]*node
}

func newObject() *node              { return &node{kind: '{', fields: map[string]*node{}} }
func newArray(items ...*node) *node { return &node{kind: '[', items: items} }
func newNull() *node                { return &node{kind: 'n', raw: []byte("null")} }

// newWord returns a string that needs no escapes.
func newWord(word string) *node { return &node{kind: '"', raw: []byte(word)} }

// parse reads exactly one JSON value.
func parse(document []byte) (*node, error) {
	p := parser{decoder: jsontext.NewDecoder(bytes.NewBuffer(document), lenient...)}
	n, err := p.value()
	if err != nil {
		return nil, err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON value")
	}
	return n, nil
}

type parser struct {
	decoder *jsontext.Decoder
	values  int
}

func (p *parser) value() (*node, error) {
	p.values++
	if p.values > maxValues {
		return nil, ErrTooLarge
	}
	kind := p.decoder.PeekKind()
	if kind == '{' || kind == '[' {
		return p.container(kind)
	}
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	if kind == '"' {
		raw = raw[1 : len(raw)-1]
	}
	return &node{kind: kind, raw: bytes.Clone(raw)}, nil
}

func (p *parser) container(kind jsontext.Kind) (*node, error) {
	if _, err := p.decoder.ReadToken(); err != nil {
		return nil, err
	}
	n, add := newArray(), p.item
	if kind == '{' {
		n, add = newObject(), p.field
	}
	for p.decoder.PeekKind() != '}' && p.decoder.PeekKind() != ']' {
		if err := add(n); err != nil {
			return nil, err
		}
	}
	_, err := p.decoder.ReadToken()
	return n, err
}

func (p *parser) item(array *node) error {
	item, err := p.value()
	array.items = append(array.items, item)
	return err
}

func (p *parser) field(object *node) error {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	value, err := p.value()
	object.set(name, value)
	return err
}

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

// empty reports whether a value is missing, null, "", [] or {}.
func (n *node) empty() bool {
	return n == nil || n.kind == 'n' || len(n.raw)+len(n.items)+len(n.names) == 0
}

// get follows a path of field names.
func (n *node) get(path ...string) *node {
	for _, name := range path {
		if n == nil {
			return nil
		}
		n = n.fields[name]
	}
	return n
}

// keys returns an object's field names in order.
func (n *node) keys() []string {
	if n == nil {
		return nil
	}
	return n.names
}

// list returns an array's items.
func (n *node) list() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

// first returns an array's first item.
func (n *node) first() *node {
	if len(n.list()) == 0 {
		return nil
	}
	return n.items[0]
}

// last returns an array's last item.
func (n *node) last() *node {
	if len(n.list()) == 0 {
		return nil
	}
	return n.items[len(n.items)-1]
}

// escaped returns what stands between a string's quotes, and nil for any other value.
func (n *node) escaped() []byte {
	if !n.is('"') {
		return nil
	}
	return n.raw
}

// text returns a string's value, and "" for any other value.
func (n *node) text() string { return unescape(n.escaped()) }

// count returns a number that counts something, and 0 for any other value.
// Its bound keeps sums of counts far from overflow.
func (n *node) count() int64 {
	if !n.is('0') {
		return 0
	}
	number, _ := strconv.ParseFloat(string(n.raw), 64) // out of range is ±Inf
	return int64(min(max(number, 0), 1e9))
}

// set gives an object a field. It ignores a missing value, and a node that is not an object.
func (n *node) set(name string, value *node) {
	if !n.is('{') || value == nil {
		return
	}
	if n.fields[name] == nil {
		n.names = append(n.names, name)
	}
	n.fields[name] = value
}

func (n *node) remove(name string) {
	if n.get(name) != nil {
		delete(n.fields, name)
		n.names = slices.DeleteFunc(n.names, func(other string) bool { return other == name })
	}
}

// update sets a field, unless that would put an empty value in place of another.
func (n *node) update(name string, value *node) {
	if n.get(name) == nil || !value.empty() {
		n.set(name, value)
	}
}

// updateAll updates the fields that another object has, but for those named.
func (n *node) updateAll(from *node, except ...string) {
	for _, name := range from.keys() {
		if !slices.Contains(except, name) {
			n.update(name, from.get(name))
		}
	}
}

// extend adds to the end of a field that is a string or an array, and otherwise updates it.
func (n *node) extend(name string, more *node) {
	switch field := n.get(name); {
	case field.is('"') && more.is('"'):
		field.raw = append(field.raw, more.raw...)
	case field.is('[') && more.is('['):
		field.items = append(field.items, more.items...)
	default:
		n.update(name, more)
	}
}

// object returns the field that is an object, which it first makes if need be.
func (n *node) object(name string) *node {
	if !n.get(name).is('{') {
		n.set(name, newObject())
	}
	return n.get(name)
}

// size is about the length of the value as JSON.
func (n *node) size() int {
	if n == nil {
		return 0
	}
	size := 2 + len(n.raw)
	for _, item := range n.items {
		size += item.size()
	}
	for name, value := range n.fields {
		size += len(name) + 2 + value.size()
	}
	return size
}

// encode returns compact JSON, with U+FFFD for each half of a character that stayed alone.
func (n *node) encode() (jsontext.Value, error) {
	var buffer bytes.Buffer
	err := n.write(jsontext.NewEncoder(&buffer, lenient...))
	return bytes.TrimSpace(buffer.Bytes()), err
}

func (n *node) write(encoder *jsontext.Encoder) error {
	switch n.kind {
	case '"':
		return encoder.WriteToken(jsontext.String(n.text()))
	case '[':
		return n.writeArray(encoder)
	case '{':
		return n.writeObject(encoder)
	default:
		return encoder.WriteValue(n.raw)
	}
}

func (n *node) writeArray(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for _, item := range n.items {
		if err := item.write(encoder); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndArray)
}

func (n *node) writeObject(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, name := range n.names {
		if err := encoder.WriteToken(jsontext.String(name)); err != nil {
			return err
		}
		if err := n.fields[name].write(encoder); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndObject)
}

// indexed holds the parts of a reply that a stream numbers, such as its choices.
type indexed map[int64]*node

// at returns the object with an index, which it first makes if need be.
func (parts indexed) at(index int64) *node {
	if parts[index] == nil {
		parts[index] = newObject()
	}
	return parts[index]
}

// array returns the parts in the order of their indexes.
func (parts indexed) array() *node {
	array := newArray()
	for _, index := range slices.Sorted(maps.Keys(parts)) {
		array.items = append(array.items, parts[index])
	}
	return array
}

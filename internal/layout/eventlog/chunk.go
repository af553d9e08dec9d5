package eventlog

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Chunk is a list of entries, which stay encoded until they are read.
//
// An entry is an object, or a string for short. A string is the message of an event that has no
// metadata, and has the type and the time of the entry before it, as most of a reply's text does.
type Chunk []jsontext.Value

// An entry is an event as a chunk has it. An empty one stands for an event that
// was quarantined.
type entry struct {
	Type     string         `json:"t,omitzero"`
	Message  string         `json:"m,omitzero"`
	Metadata jsontext.Value `json:"d,omitzero"`
	Seconds  int64          `json:"at,omitzero"`
	// InRow says that the event has a row of its own.
	InRow bool `json:"row,omitzero"`
}

var inRow, lost = jsontext.Value(`{"row":true}`), jsontext.Value(`{}`)

func isInRow(encoded jsontext.Value) bool { return bytes.Equal(encoded, inRow) }

// encode returns the form that e has after the chunk's last entry.
func (c Chunk) encode(e entry) (jsontext.Value, error) {
	last, ok := c.objectAt(len(c) - 1)
	if ok && len(e.Metadata) == 0 && e.Type == last.Type && e.Seconds == last.Seconds {
		return json.Marshal(e.Message, jsontext.AllowInvalidUTF8(true))
	}
	return json.Marshal(e, jsontext.AllowInvalidUTF8(true))
}

// objectAt returns the last entry up to index i that is an object. It reports false if there is
// none, or it does not decode.
func (c Chunk) objectAt(i int) (e entry, ok bool) {
	for i >= 0 && c[i].Kind() == '"' {
		i--
	}
	if i < 0 {
		return e, false
	}
	err := json.Unmarshal(c[i], &e)
	return e, err == nil
}

// decode returns the entries in [from, to). It reports false if one does not decode.
func (c Chunk) decode(from, to int) (entries []entry, ok bool) {
	var e entry
	for i := from; i < to; i++ {
		short := c[i].Kind() == '"'
		if i == from || !short {
			e, ok = c.objectAt(i)
		}
		if short && ok {
			e.Metadata = nil
			ok = e.Type != "" && json.Unmarshal(c[i], &e.Message) == nil
		}
		if !ok {
			return nil, false
		}
		entries = append(entries, e)
	}
	return entries, true
}

func (c Chunk) bytes() (n int) {
	for _, encoded := range c {
		n += len(encoded)
	}
	return n
}

// FitsIn reports whether the entries hold the whole of their events, in that many bytes.
func (c Chunk) FitsIn(size int) bool { return c.bytes() <= size && !slices.ContainsFunc(c, isInRow) }

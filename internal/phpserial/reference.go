package phpserial

import (
	"errors"
	"slices"
	"strings"
)

// PHP numbers values from 1 in the order that they begin, leaving out keys and
// R: references. "r:n;" is the same object as value n, and "R:n;" the same
// variable. They are rare, so the numbering is worked out in a second pass,
// and only for data that has one.

// A span is a range of bytes in the input.
type span struct{ start, end int }

type reference struct {
	span
	slot int // index of the target in slots
}

type referenceMap struct {
	slots      []span
	references []reference // in input order
	// A C: object may number values inside its private payload, which shifts
	// every later number by an amount that only its class knows.
	sawCustom, uncertain bool
}

// open numbers the value that begins at pos, and returns its slot or -1.
func (m *referenceMap) open(pos int, tag byte) int {
	if tag == 'R' {
		return -1
	}
	m.sawCustom = m.sawCustom || tag == 'C'
	m.slots = append(m.slots, span{start: pos})
	return len(m.slots) - 1
}

func (m *referenceMap) close(slot, pos int) {
	if slot >= 0 {
		m.slots[slot].end = pos
	}
}

// reference reads the rest of the r: or R: that began at start.
func (d *decoder) reference(start int) {
	d.sawReference = true
	slot := d.length() - 1
	d.expect(";")
	switch m := d.refs; {
	case m == nil:
	case m.sawCustom:
		m.uncertain = true
	case slot < 0 || slot >= len(m.slots) || m.slots[slot].start == start:
		d.fail("reference to nothing")
	case d.data[start] == 'r' && strings.IndexByte("OEr", d.data[m.slots[slot].start]) < 0:
		d.fail("object reference to something else")
	default:
		m.references = append(m.references, reference{span: span{start: start, end: d.pos}, slot: slot})
	}
}

func mapReferences(data string) (*referenceMap, error) {
	d := decoder{data: data, refs: &referenceMap{}}
	d.value(false)
	return d.refs, d.err
}

// expandReferences replaces each reference in data by a copy of its target.
func expandReferences(data string) (string, error) {
	m, err := mapReferences(data)
	if err != nil {
		return "", err
	}
	if m.uncertain {
		return "", errors.New("serialized PHP: a reference follows an object with a format of its own")
	}
	// Copies of copies can double in size at every level.
	limit := 4*len(data) + 1<<16

	var out []byte
	pos := 0
	grown := make([]int, 1, len(m.references)+1) // by the first i replacements
	moved := func(offset int) int {
		i, _ := slices.BinarySearchFunc(m.references, offset, func(r reference, offset int) int { return r.start - offset })
		return offset + grown[i]
	}
	for _, r := range m.references {
		target := m.slots[r.slot]
		if target.end > r.start {
			return "", errors.New("serialized PHP: a value contains itself")
		}
		out = append(out, data[pos:r.start]...)
		out = append(out, out[moved(target.start):moved(target.end)]...)
		if len(out) > limit {
			return "", errors.New("serialized PHP: references repeat too much data")
		}
		pos = r.end
		grown = append(grown, len(out)-pos)
	}
	return string(out) + data[pos:], nil
}

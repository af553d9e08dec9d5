package phpserial

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// maxDepth is the default of PHP's unserialize_max_depth.
const maxDepth = 4096

// Unmarshal decodes data as PHP's unserialize does, ignoring whatever follows
// the first value. Strings in the result share memory with data. An error
// gives an offset, and never quotes data.
//
// A reference counts values from the start of data, so it holds only while no
// value before it is added or removed. Use [Split] for such edits.
func Unmarshal(data string) (Value, error) {
	d := decoder{data: data}
	v := d.value(true)
	if d.err == nil && d.sawReference {
		_, d.err = mapReferences(data)
	}
	if d.err != nil {
		return nil, d.err
	}
	return v, nil
}

// Split checks that data is a serialized array, and returns its entries with
// each value left as [Raw]. Entries may be changed, added or dropped, and
// [Marshal] writes the others back as they were.
//
// So that every entry stands alone, references are replaced by copies of what
// they point at. It is an error if that cannot be done, as for a cycle.
func Split(data string) (Array, error) {
	d := decoder{data: data}
	d.expect("a:")
	a := d.entries(shallow)
	if d.err != nil {
		return nil, d.err
	}
	if !d.sawReference {
		return a, nil
	}
	expanded, err := expandReferences(data)
	if err != nil {
		return nil, err
	}
	return Split(expanded)
}

// A decoder reads one value. After the first error its methods do nothing
// useful but stay in bounds, so callers check err only in loops and at the end.
type decoder struct {
	data         string
	pos          int
	depth        int
	err          error
	sawReference bool
	forJSON      bool          // give the lossy forms of ToJSON in place of Raw
	refs         *referenceMap // filled in when not nil
	// onString, if set, is told of each string that ends at pos, keys included.
	onString func(start int, s string)
}

func (d *decoder) fail(cause string) {
	if d.err == nil {
		d.err = fmt.Errorf("serialized PHP: %s at byte %d of %d", cause, d.pos, len(d.data))
	}
}

func (d *decoder) peek() byte {
	if d.err != nil || d.pos == len(d.data) {
		return 0
	}
	return d.data[d.pos]
}

func (d *decoder) accept(s string) bool {
	if d.err != nil || !strings.HasPrefix(d.data[d.pos:], s) {
		return false
	}
	d.pos += len(s)
	return true
}

func (d *decoder) expect(s string) {
	if !d.accept(s) {
		d.fail("expected " + s)
	}
}

// value reads any value. Without build it only checks it, and the result is meaningless.
func (d *decoder) value(build bool) Value {
	if d.refs == nil {
		return d.tagged(build)
	}
	slot := d.refs.open(d.pos, d.peek())
	v := d.tagged(build)
	d.refs.close(slot, d.pos)
	return v
}

func (d *decoder) tagged(build bool) Value {
	start, tag := d.pos, d.peek()
	if d.accept("N;") {
		return nil
	}
	if strings.IndexByte("bidsSaOCErR", tag) < 0 {
		d.fail("expected a value")
		return nil
	}
	d.pos++
	d.expect(":")
	switch tag {
	case 'b':
		if d.accept("1;") {
			return true
		}
		d.expect("0;")
		return false
	case 'i':
		return box(d.integer(), build)
	case 'd':
		return box(d.float(), build)
	case 's':
		return box(d.noteString(start, d.counted(`:"`, `";`)), build)
	case 'S':
		return box(d.noteString(start, d.escaped()), build)
	case 'a':
		if build {
			return d.entries(deep)
		}
		d.entries(skip)
		return nil
	case 'O':
		d.className()
		if d.forJSON {
			return public(d.entries(deep))
		}
		d.entries(skip)
	case 'C':
		d.className()
		d.counted(":{", "}")
	case 'E':
		name := d.counted(`:"`, `";`)
		if !strings.Contains(name, ":") {
			d.fail("enum without a case")
		}
		if d.forJSON {
			return name
		}
	case 'r', 'R':
		d.reference(start)
	}
	return box(Raw(d.data[start:d.pos]), build && !d.forJSON)
}

func (d *decoder) noteString(start int, s string) string {
	if d.onString != nil && d.err == nil {
		d.onString(start, s)
	}
	return s
}

// box spares the allocation of an interface value that nobody wants.
func box[T any](v T, wanted bool) Value {
	if !wanted {
		return nil
	}
	return v
}

// A mode says how much of an array to decode.
type mode int

const (
	skip    mode = iota // nothing
	shallow             // the keys
	deep                // keys and values
)

// entries reads `count:{key value ...}`.
func (d *decoder) entries(m mode) Array {
	n := d.length()
	d.expect(":{")
	if n > 0 && d.depth == maxDepth {
		d.fail("nested too deeply")
	}
	var b builder
	if m != skip {
		b.array = make(Array, 0, min(n, 8)) // n is only a claim
	}
	d.depth++
	for ; n > 0 && d.err == nil; n-- {
		key := d.key(m != skip)
		start := d.pos
		v := d.value(m == deep)
		if m == shallow {
			v = Raw(d.data[start:d.pos])
		}
		if m != skip {
			b.put(key, v)
		}
	}
	d.depth--
	d.expect("}")
	return b.array
}

func (d *decoder) key(build bool) Value {
	if tag := d.peek(); tag != 'i' && tag != 's' && tag != 'S' {
		d.fail("expected an integer or string key")
		return nil
	}
	key := d.tagged(build)
	if s, ok := key.(string); ok {
		if n, ok := intKey(s); ok {
			return n
		}
	}
	return key
}

func (d *decoder) digits() string {
	start := d.pos
	for isDigit(d.peek()) {
		d.pos++
	}
	if d.pos == start {
		d.fail("expected a digit")
	}
	return d.data[start:d.pos]
}

// length reads a count, which can never exceed the size of the input.
func (d *decoder) length() int {
	n, err := strconv.Atoi(d.digits())
	if err != nil || n > len(d.data) {
		d.fail("length past the end")
		return 0
	}
	return n
}

func (d *decoder) integer() int64 {
	start := d.pos
	if !d.accept("-") {
		d.accept("+")
	}
	d.digits()
	n, _ := strconv.ParseInt(d.data[start:d.pos], 10, 64) // saturates, as PHP does
	d.expect(";")
	return n
}

func (d *decoder) float() float64 {
	switch {
	case d.accept("NAN;"):
		return math.NaN()
	case d.accept("INF;"):
		return math.Inf(1)
	case d.accept("-INF;"):
		return math.Inf(-1)
	}
	text := leadingDecimal.FindString(d.data[d.pos:])
	if text == "" {
		d.fail("expected a number")
	}
	d.pos += len(text)
	d.expect(";")
	f, _ := strconv.ParseFloat(text, 64) // ±Inf out of range, as in PHP
	return f
}

// counted reads a length, and then that many bytes between two delimiters.
func (d *decoder) counted(before, after string) string {
	n := d.length()
	d.expect(before)
	s := d.take(n)
	d.expect(after)
	return s
}

func (d *decoder) take(n int) string {
	if n > len(d.data)-d.pos {
		d.fail("length past the end")
		return ""
	}
	d.pos += n
	return d.data[d.pos-n : d.pos]
}

// escaped reads the old string form in which \hh stands for one byte.
func (d *decoder) escaped() string {
	n := d.length()
	d.expect(`:"`)
	var s []byte
	for ; n > 0 && d.err == nil; n-- {
		if !d.accept(`\`) {
			s = append(s, d.take(1)...)
			continue
		}
		c, err := strconv.ParseUint(d.take(2), 16, 8)
		if err != nil {
			d.fail("bad escape")
		}
		s = append(s, byte(c))
	}
	d.expect(`";`)
	return string(s)
}

func (d *decoder) className() {
	name := d.counted(`:"`, `":`)
	illegal := func(r rune) bool {
		return r < 0x80 && r != '_' && r != '\\' && !isDigit(byte(r)) && (r|0x20 < 'a' || r|0x20 > 'z')
	}
	if name == "" || name[0] == '\\' || strings.ContainsFunc(name, illegal) {
		d.fail("bad class name")
	}
}

package wpconfig

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// maxElements bounds an array, which is copied at each change.
const maxElements = 1_000

func (in *interpreter) evaluate(n *node) value {
	switch n.kind {
	case nodeLiteral:
		return n.value
	case nodeConstant:
		return in.readConstant(n)
	case nodeVariable, nodeIndex:
		if v, ok := in.lookup(n); ok {
			return v
		}
		// The name stays out: it may be the tail of a "pass$word".
		return &unknown{at: n.at, why: "it uses a variable or key that is not set", fix: "set that, or put text that holds a $ in single quotes"}
	case nodeArray:
		return in.makeArray(n)
	case nodeAssign:
		v := in.run(n.children[1])
		in.assign(n.children[0], v)
		return v
	case nodeUnary:
		return in.unary(n)
	case nodeBinary:
		return in.binary(n)
	case nodeTernary:
		test := in.run(n.children[0])
		switch u := firstUnknown(test); {
		case u != nil:
			in.maybe(condition(u, n.at), n.children[1:]...)
			return u
		case !truthy(test):
			return in.run(n.children[2])
		case n.children[1] != nil:
			return in.run(n.children[1])
		}
		return test
	case nodeCall:
		return in.call(n)
	case nodeMethod:
		return in.callMethod(n)
	case nodeInclude:
		return in.include(n)
	case nodeOpaque:
		u := unknownAt(n.at, "it comes from "+n.text)
		for _, name := range n.children {
			s, _ := toString(name.value, name.at)
			in.define(s, &binding{value: u, at: name.at})
		}
		return u
	}
	return unknownAt(n.at, "it uses named arguments")
}

func (in *interpreter) readConstant(n *node) value {
	switch strings.ToLower(n.text) {
	case "true":
		return true
	case "false":
		return false
	case "null":
		return nil
	case "__file__":
		return n.at.file
	case "__dir__":
		return filepath.Dir(n.at.file)
	}
	if b := in.constant(n.text); b != nil {
		return b.value
	}
	if strings.HasPrefix(n.text, "PHP_") {
		return unknownAt(n.at, "it depends on "+n.text)
	}
	// The name stays out: it may be a password that lacks its quotes.
	return &unknown{at: n.at, why: "it uses a constant that is not defined here", fix: "define that constant, or put text in straight quotes"}
}

var superglobals = []string{"GLOBALS", "_SERVER", "_ENV", "_GET", "_POST", "_COOKIE", "_FILES", "_REQUEST", "_SESSION"}

// lookup evaluates n as isset and ?? do: a variable or key may be absent.
func (in *interpreter) lookup(n *node) (v value, ok bool) {
	switch {
	case n.kind == nodeVariable && slices.Contains(superglobals, n.text):
		return unknownAt(n.at, "it depends on $"+n.text), true
	case n.kind == nodeVariable:
		if b := in.locals.get(n.text); b != nil {
			return b.value, true
		}
		return nil, false
	case n.kind != nodeIndex:
		return in.run(n), true
	case len(n.children) != 2:
		return unknownAt(n.at, "it reads from []"), true
	}

	key, u := toString(in.run(n.children[1]), n.at)
	if u != nil {
		return u, true
	}
	if isEnvArray(n.children[0]) {
		return in.env.get(&in.env.arrays, key, nil, n.at), true
	}
	container, _ := in.lookup(n.children[0])
	switch container := container.(type) {
	case array:
		return container.Get(key)
	case *unknown:
		return container, true
	case string:
		return unknownAt(n.at, "it indexes a string"), true
	}
	return nil, false
}

func isEnvArray(n *node) bool {
	return n.kind == nodeVariable && (n.text == "_ENV" || n.text == "_SERVER")
}

func (in *interpreter) assign(target *node, v value) {
	switch target.kind {
	case nodeVariable:
		if isEnvArray(target) {
			in.env.arrays.forget(unknownAt(target.at, "$"+target.text+" is replaced"))
		}
		in.locals.set(target.text, in.bind(v, target.at))
	case nodeIndex:
		in.assignElement(target, v)
	case nodeArray, nodePair:
		for _, child := range target.children {
			in.assign(child, unknownAt(target.at, "it comes from unpacking an array"))
		}
	}
}

func (in *interpreter) assignElement(target *node, v value) {
	owner := target.children[0]
	key, u := "", unknownAt(target.at, "an array is appended to")
	if len(target.children) == 2 {
		key, u = toString(in.run(target.children[1]), target.at)
	}

	var names *table
	if isEnvArray(owner) {
		names = &in.env.arrays
	} else if owner.kind == nodeVariable && owner.text == "GLOBALS" {
		names = &in.globals
	}
	switch {
	case names != nil && u != nil:
		names.forget(u)
	case names != nil:
		names.set(key, in.bind(v, target.at))
	case u != nil:
		in.assign(owner, u)
	default:
		old, _ := in.lookup(owner)
		if a, ok := old.(array); old == nil || ok && len(a) < maxElements {
			in.assign(owner, a.Set(key, v))
		} else {
			in.assign(owner, unknownAt(target.at, "it is part of a value that cannot be followed"))
		}
	}
}

func (in *interpreter) makeArray(n *node) value {
	a, next := array{}, int64(0)
	for _, element := range n.children {
		key := strconv.FormatInt(next, 10)
		if element.kind == nodePair {
			var u *unknown
			key, u = toString(in.run(element.children[0]), element.at)
			if u != nil {
				return u
			}
			element = element.children[1]
		}
		if len(a) == maxElements || element.kind == nodeUnary && element.text == "..." {
			return unknownAt(n.at, "it comes from an array that is spread or very long")
		}
		a = a.Set(key, in.run(element))
		if i, ok := a[len(a)-1].Key.(int64); ok {
			next = max(next, i+1)
		}
	}
	return a
}

func (in *interpreter) unary(n *node) value {
	v := in.run(n.children[0])
	unsupported := unknownAt(n.at, "it uses the operator "+n.text)
	switch n.text {
	case "++", "--":
		in.assign(n.children[0], unsupported)
	case "&", "$": // from here on, a variable can change under another name
		in.locals.forget(unsupported)
	}
	if u := firstUnknown(v); u != nil {
		return u
	}
	switch n.text {
	case "!":
		return !truthy(v)
	case "bool", "boolean":
		return truthy(v)
	case "string":
		return operate(".", v, "", n.at)
	case "int", "integer":
		if _, u := toString(v, n.at); u != nil {
			return u
		}
		return toInt(v)
	case "-":
		if i, ok := v.(int64); ok {
			return -i
		}
	case "array", "object":
		if a, ok := v.(array); ok {
			return a
		}
	}
	return unsupported
}

func (in *interpreter) binary(n *node) value {
	var decisive bool // the truth of a left side that settles the result
	switch n.text {
	case "??":
		left, _ := in.lookup(n.children[0])
		if u := firstUnknown(left); u != nil {
			in.maybe(condition(u, n.at), n.children[1])
		}
		if plain(left) != nil {
			return left
		}
		return in.run(n.children[1])
	case "||", "or":
		decisive = true
	case "&&", "and":
	default:
		return operate(n.text, in.run(n.children[0]), in.run(n.children[1]), n.at)
	}

	left := in.run(n.children[0])
	if u := firstUnknown(left); u != nil {
		if right := in.maybe(condition(u, n.at), n.children[1]); firstUnknown(right) == nil && truthy(right) == decisive {
			return decisive
		}
		return u
	}
	if truthy(left) == decisive {
		return decisive
	}
	return not(not(in.run(n.children[1])))
}

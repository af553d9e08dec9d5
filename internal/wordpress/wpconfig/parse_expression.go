package wpconfig

import (
	"slices"
	"strconv"
	"strings"
)

// How tightly PHP 8 binds its operators.
const (
	bindAssign  = 4
	bindTernary = 5
	bindUnary   = 17
)

var precedence = map[string]int{
	"or": 1, "xor": 2, "and": 3, "?": bindTernary, "??": 6, "||": 7, "&&": 8, "|": 9, "^": 10, "&": 11,
	"==": 12, "!=": 12, "<>": 12, "===": 12, "!==": 12, "<=>": 12, "<": 12, "<=": 12, ">": 12, ">=": 12,
	".": 13, "<<": 14, ">>": 14, "+": 15, "-": 15, "*": 16, "/": 16, "%": 16, "instanceof": 18, "**": 18,
}

var casts = []string{"string", "int", "integer", "bool", "boolean", "array", "object", "float", "double"}

// expression parses operators that bind more tightly than above.
func (p *parser) expression(above int) *node {
	defer p.descend()()
	left := p.unary()
	for precedence[p.word()] > above {
		op := p.word()
		p.next()
		if op != "?" {
			left = &node{kind: nodeBinary, at: left.at, text: op, children: []*node{left, p.expression(precedence[op])}}
			continue
		}
		var then *node
		if p.word() != ":" {
			then = p.expression(0)
		}
		p.expect(":")
		left = &node{kind: nodeTernary, at: left.at, children: []*node{left, then, p.expression(bindTernary)}}
	}
	return left
}

func (p *parser) unary() *node {
	n := p.node(nodeUnary)
	n.text = p.word()
	switch {
	case p.accept("@"):
		return p.expression(bindUnary)
	case p.accept("!", "-", "+", "~", "&", "...", "$", "++", "--", "clone", "print", "throw"):
		return n.add(p.expression(bindUnary))
	case p.accept("require", "require_once", "include", "include_once"):
		n.kind = nodeInclude
		return n.add(p.expression(0))
	case n.text == "(" && len(p.tokens) > 3 && p.tokens[1].kind == tokenName && p.tokens[2].text == ")" &&
		slices.Contains(casts, strings.ToLower(p.tokens[1].text)):
		n.text = strings.ToLower(p.tokens[1].text)
		p.tokens = p.tokens[3:]
		return n.add(p.expression(bindUnary))
	}

	// Assignment takes the operand on its left whatever comes before: !$a = f().
	target := p.postfix(p.primary())
	op, assigns := strings.CutSuffix(p.word(), "=")
	if !assigns || precedence[p.word()] > 0 {
		return target
	}
	p.next()
	v := p.expression(bindAssign)
	if op != "" {
		v = &node{kind: nodeBinary, at: n.at, text: op, children: []*node{target, v}}
	}
	return &node{kind: nodeAssign, at: n.at, children: []*node{target, v}}
}

func (p *parser) postfix(n *node) *node {
	for {
		switch at, word := n.at, p.word(); {
		case p.accept("["):
			n = &node{kind: nodeIndex, at: at, children: append([]*node{n}, p.list("]")...)}
		case p.accept("->", "?->", "::"):
			n = p.member(n, word == "::")
		case p.accept("("):
			n = &node{kind: nodeMethod, at: at, text: "__invoke", children: append([]*node{n}, p.list(")")...)}
		case p.accept("++", "--"):
			n = &node{kind: nodeUnary, at: at, text: word, children: []*node{n}}
		default:
			return n
		}
	}
}

func (p *parser) member(owner *node, static bool) *node {
	n := &node{kind: nodeIndex, at: owner.at, children: []*node{owner}}
	if p.word() == "{" {
		return n.add(p.skipBody("a computed property"))
	}
	name := p.next()
	switch {
	case p.accept("("):
		n.kind, n.text = nodeMethod, strings.ToLower(name.text)
		if static && owner.kind == nodeConstant {
			n.kind, n.text, n.children = nodeCall, unqualified(owner.text)+"::"+n.text, nil
		}
		return n.add(p.list(")")...)
	case static || name.kind != tokenName:
		return p.opaque("a member of a class", nil)
	}
	return n.add(literal(name.text, name.at)) // objects are held as arrays
}

// unqualified drops the namespace and the case of a function or class name.
func unqualified(name string) string {
	return strings.ToLower(name[strings.LastIndexByte(name, '\\')+1:])
}

func (p *parser) primary() *node {
	n := p.node(nodeCall)
	switch word := p.word(); {
	case word == "(":
		return p.parenthesized()
	case p.accept("["):
		n.kind = nodeArray
		return n.add(p.list("]")...)
	case p.accept("array", "list"):
		p.expect("(")
		n.kind = nodeArray
		return n.add(p.list(")")...)
	case p.accept("static"):
		return p.expression(bindUnary)
	case p.accept("function"):
		return p.skipBody("a closure")
	case p.accept("fn"):
		return p.opaque("a closure", p.skipTo(",", ";", ")", "]"))
	case p.accept("match"):
		return p.skipBody("a match expression")
	case p.accept("new"):
		if p.accept("class") {
			return p.skipBody("a class")
		}
		n.text = unqualified(p.next().text) + "::new"
		fallthrough
	case p.accept("exit", "die"):
		if n.text == "" {
			n.text = "exit"
		}
		if p.accept("(") {
			n.add(p.list(")")...)
		}
		return n
	case p.done() || p.peek().kind == tokenSymbol:
		p.fail("expected a value")
		return n
	}

	switch t := p.next(); t.kind {
	case tokenVariable:
		n.kind, n.text = nodeVariable, t.text
	case tokenString:
		return literal(t.text, t.at)
	case tokenTemplate:
		return p.template(t)
	case tokenNumber:
		if i, err := strconv.ParseInt(t.text, 0, 64); err == nil {
			return literal(i, t.at)
		}
		n.kind, n.text = nodeOpaque, "a number that is not an integer"
	case tokenName:
		if p.accept("(") {
			n.text = unqualified(t.text)
			return n.add(p.list(")")...)
		}
		n.kind, n.text = nodeConstant, strings.TrimPrefix(t.text, `\`)
	default:
		n.kind, n.text = nodeOpaque, "a heredoc or a shell command"
	}
	return n
}

// list parses arguments or elements, and the word that closes them.
func (p *parser) list(end string) []*node {
	var items []*node
	for !p.done() && p.word() != end {
		if p.accept(",") { // a gap, as in [, $b] = ...
			continue
		}
		item := p.expression(0)
		if p.accept("=>", ":") { // a key, or the name of an argument
			item = &node{kind: nodePair, at: item.at, children: []*node{item, p.expression(0)}}
		}
		items = append(items, item)
		if !p.accept(",") {
			break
		}
	}
	p.expect(end)
	return items
}

// template turns a double-quoted string into a concatenation.
func (p *parser) template(t token) *node {
	n, done := literal("", t.at), 0
	join := func(part *node) { n = &node{kind: nodeBinary, at: t.at, text: ".", children: []*node{n, part}} }
	for _, m := range templatePart.FindAllStringIndex(t.text, -1) {
		join(literal(t.text[done:m[0]], t.at))
		done = m[1]
		if part := t.text[m[0]:m[1]]; part[0] == '\\' {
			join(literal(unescape(part), t.at))
		} else {
			join(p.embedded(templateCode(part), t.at))
		}
	}
	join(literal(t.text[done:], t.at))
	return n
}

func (p *parser) embedded(code string, at position) *node {
	if tokens, err := lex(code, at); err == nil {
		inner := parser{tokens: tokens, depth: p.depth}
		if n := inner.expression(0); inner.err == nil && inner.done() {
			return n
		}
	}
	return &node{kind: nodeOpaque, at: at, text: "an expression inside a string"}
}

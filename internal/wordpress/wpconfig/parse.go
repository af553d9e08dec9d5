package wpconfig

import (
	"fmt"
	"slices"
	"strings"
)

type nodeKind int

// The comments list a node's children.
const (
	nodeBlock    nodeKind = iota // statements
	nodeIf                       // condition, then, else
	nodeSwitch                   // subject, then a nodeCase for each label
	nodeCase                     // body, and the label unless it is the default
	nodeMaybe                    // code that runs any number of times: a loop or a catch
	nodeFunction                 // body, parameters
	nodeReturn                   // value
	nodeBreak                    // none

	nodeLiteral  // none
	nodeOpaque   // none: code that is skipped, described by text
	nodeVariable // none
	nodeConstant // none
	nodeArray    // elements, each a value or a nodePair
	nodePair     // key, value
	nodeIndex    // array or object, and the key unless it is []
	nodeCall     // arguments; text is "function" or "class::method" in lower case
	nodeMethod   // object, arguments
	nodeUnary    // operand
	nodeBinary   // left, right
	nodeTernary  // condition, then (nil for ?:), else
	nodeAssign   // target, value
	nodeInclude  // path
)

type node struct {
	kind     nodeKind
	at       position
	text     string // a name or an operator
	value    value  // of a literal
	children []*node
}

const maxNesting = 200

// A parser builds nodes from tokens. After the first error it sees only the
// end of the input, so every loop stops.
type parser struct {
	tokens   []token
	depth    int
	declared map[string]bool
	err      error
}

// parse parses a PHP file, ignoring what comes before its opening tag.
func (in *interpreter) parse(src, file string) (*node, error) {
	in.steps += len(src) / 32 // or a file that includes itself would keep us busy
	tag := openTag.FindStringIndex(src)
	if tag == nil {
		return nil, fmt.Errorf("%s: no <?php tag; it must be a PHP file, saved as UTF-8", file)
	}
	tokens, err := lex(src[tag[1]:], position{file: file, line: 1 + countLines(src[:tag[1]])})
	if err != nil {
		return nil, err
	}
	p := parser{tokens: tokens, declared: in.declared}
	program := p.statements()
	return program, p.err
}

func (p *parser) peek() token { return p.tokens[0] }
func (p *parser) done() bool  { return p.peek().kind == tokenEnd }

func (p *parser) next() token {
	t := p.peek()
	if !p.done() {
		p.tokens = p.tokens[1:]
	}
	return t
}

// word returns the symbol, or the name in lower case, that comes next.
func (p *parser) word() string {
	if t := p.peek(); t.kind == tokenSymbol || t.kind == tokenName {
		return strings.ToLower(t.text)
	}
	return ""
}

func (p *parser) accept(words ...string) bool {
	if !slices.Contains(words, p.word()) {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.fail(fmt.Sprintf("expected %q", word))
	}
}

// fail does not quote the token, which may be part of a password.
func (p *parser) fail(cause string) {
	if p.err == nil {
		p.err = fmt.Errorf("%s: PHP syntax error: %s", p.peek().at, cause)
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
}

// descend bounds recursion. Use it as defer p.descend()().
func (p *parser) descend() func() {
	p.depth++
	if p.depth > maxNesting {
		p.fail("nested too deeply")
	}
	return func() { p.depth-- }
}

func (p *parser) node(kind nodeKind, children ...*node) *node {
	return &node{kind: kind, at: p.peek().at, children: children}
}

func (n *node) add(children ...*node) *node {
	n.children = append(n.children, children...)
	return n
}

// statements parses up to one of the given words, or to the end of the input.
func (p *parser) statements(until ...string) *node {
	block := p.node(nodeBlock)
	for !p.done() && !slices.Contains(until, p.word()) {
		block.add(p.statement())
	}
	return block
}

func (p *parser) statement() *node {
	defer p.descend()()
	n := p.node(nodeBlock)
	switch word := p.word(); {
	case p.accept(";"):
		return n
	case p.accept("{"):
		n = p.statements("}")
		p.expect("}")
		return n
	case p.accept("if"):
		return p.ifStatement()
	case p.accept("switch"):
		return p.switchStatement()
	case p.accept("for", "foreach", "while"):
		return p.loop("end" + word)
	case p.accept("do"): // its "while (...);" parses as a loop of its own
		return p.node(nodeMaybe).add(p.statement())
	case p.accept("try", "finally"):
		return p.statement()
	case p.accept("catch"):
		return p.loop("")
	case word == "function" && p.tokens[1].kind == tokenName:
		return p.function()
	case p.accept("class", "final", "abstract", "readonly", "interface", "trait", "enum"):
		return p.skipBody("a class")
	case p.accept("namespace", "declare"):
		p.skipTo(";", "{")
		return n
	case p.accept("use"):
		p.skipTo(";")
	case p.accept("global", "static"):
		return &node{kind: nodeCall, at: n.at, text: word, children: p.list(";")}
	case p.accept("echo"):
		return n.add(p.list(";")...)
	case p.accept("const"):
		for more := true; more; more = p.accept(",") {
			name := p.next()
			p.expect("=")
			n.add(&node{kind: nodeCall, at: name.at, text: "define", children: []*node{literal(name.text, name.at), p.expression(0)}})
		}
	case p.accept("return"):
		n.kind = nodeReturn
		if p.word() == ";" {
			n.add(literal(nil, n.at))
		} else {
			n.add(p.expression(0))
		}
	case p.accept("break", "continue"):
		n.kind = nodeBreak
		p.skipTo(";")
	default:
		n = p.expression(0)
	}
	p.expect(";")
	return n
}

func (p *parser) parenthesized() *node {
	p.expect("(")
	n := p.expression(0)
	p.expect(")")
	return n
}

func (p *parser) ifStatement() *node {
	defer p.descend()()
	n := p.node(nodeIf).add(p.parenthesized())
	colon := p.accept(":")
	if colon {
		n.add(p.statements("elseif", "else", "endif"))
	} else {
		n.add(p.statement())
	}
	switch {
	case p.accept("elseif"):
		return n.add(p.ifStatement())
	case !p.accept("else"):
		n.add(p.node(nodeBlock))
	case colon && p.accept(":"):
		n.add(p.statements("endif"))
	default:
		n.add(p.statement())
	}
	if colon {
		p.expect("endif")
	}
	return n
}

func (p *parser) switchStatement() *node {
	n, end := p.node(nodeSwitch).add(p.parenthesized()), "endswitch"
	if !p.accept(":") {
		p.expect("{")
		end = "}"
	}
	for !p.done() && p.word() != end {
		var label []*node
		if !p.accept("default") {
			p.expect("case")
			label = append(label, p.expression(0))
		}
		if !p.accept(";") {
			p.expect(":")
		}
		n.add(p.node(nodeCase).add(p.statements("case", "default", end)).add(label...))
	}
	p.expect(end)
	return n
}

// loop parses "(head) body". It keeps of the head only that the variables in
// it may change.
func (p *parser) loop(end string) *node {
	n := p.node(nodeMaybe)
	p.expect("(")
	head := p.skipTo(")")
	p.expect(")")
	if i := slices.IndexFunc(head, func(t token) bool { return t.kind == tokenName && strings.EqualFold(t.text, "as") }); i >= 0 {
		head = head[i:]
	}
	for _, t := range head {
		if t.kind == tokenVariable {
			n.add(p.node(nodeAssign, &node{kind: nodeVariable, at: t.at, text: t.text}, literal(nil, t.at)))
		}
	}
	if !p.accept(":") {
		return n.add(p.statement())
	}
	n.add(p.statements(end))
	p.expect(end)
	return n
}

func (p *parser) function() *node {
	n := p.node(nodeFunction)
	p.next()
	n.text = strings.ToLower(p.next().text)
	p.declared[n.text] = true
	p.expect("(")
	var parameters []*node
	for !p.done() && p.word() != ")" {
		byValue := true
		for !p.done() && p.peek().kind != tokenVariable { // the type
			t := p.next()
			byValue = byValue && t.text != "&" && t.text != "..."
		}
		if !byValue {
			n.value = unknownAt(n.at, n.text+"() takes references or any number of arguments")
		}
		parameters = append(parameters, p.expression(0))
		p.accept(",")
	}
	p.expect(")")
	p.skipTo("{")
	return n.add(p.statement()).add(parameters...)
}

// skipTo passes over balanced tokens up to one of the given words, and returns them.
func (p *parser) skipTo(words ...string) []token {
	start, depth := p.tokens, 0
	for !p.done() && (depth > 0 || !slices.Contains(words, p.word())) {
		switch p.word() {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		}
		p.next()
	}
	return start[:len(start)-len(p.tokens)]
}

// skipBody passes over code that ends with a block in braces.
func (p *parser) skipBody(what string) *node {
	n := p.opaque(what, nil)
	p.skipTo("{")
	p.expect("{")
	n.add(p.opaque(what, p.skipTo("}")).children...)
	p.expect("}")
	return n
}

// opaque stands for skipped code. Its children are the names of the constants
// that the code would define if it were ever called.
func (p *parser) opaque(what string, code []token) *node {
	n := p.node(nodeOpaque)
	n.text = what
	for i := 2; i < len(code); i++ {
		if t := code[i]; strings.EqualFold(code[i-2].text, "define") && (t.kind == tokenString || t.kind == tokenTemplate) {
			n.add(literal(t.text, t.at))
		}
	}
	return n
}

func literal(v value, at position) *node { return &node{kind: nodeLiteral, at: at, value: v} }

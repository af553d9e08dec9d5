package wpconfig

import "cmp"

// Limits that keep a recursive or runaway file from hanging us.
const (
	maxSteps = 200_000
	maxDepth = 2_000
)

// An interpreter follows statements. Where it cannot tell whether code runs, it
// follows the code in doubt: whatever that code sets becomes unknown.
type interpreter struct {
	state
	locals    *table // &globals outside functions
	functions map[string]*node
	declared  map[string]bool // functions that appear anywhere in the files
	staged    table           // by Bedrock's Config::define, until Config::apply
	env       environment

	root     string // ABSPATH
	resolve  func(path string) (string, error)
	included map[string]bool

	doubt *unknown // why the code in hand may not run
	// mayHave holds, for each kind of jump, why one may already have been made.
	mayHave [jumpKinds]*unknown
	jump    jump
	result  value // of the last return

	steps, depth int
}

// A jump leaves code early. Each kind goes further than the one before.
type jump int

const (
	jumpNone jump = iota
	jumpBreak
	jumpReturn
	jumpEnd // wp-settings.php has been reached
	jumpKinds
)

func newInterpreter(root string, resolve func(string) (string, error), lookupEnv func(string) (string, bool)) *interpreter {
	in := &interpreter{
		functions: map[string]*node{},
		declared:  map[string]bool{},
		env:       environment{lookup: lookupEnv},
		root:      root,
		resolve:   resolve,
		included:  map[string]bool{},
	}
	in.locals = &in.globals
	for name, v := range builtinConstants {
		in.define(name, &binding{value: v})
	}
	in.define("ABSPATH", &binding{value: root + "/"}) // wp-load.php has defined it by now
	return in
}

// uncertain says why the code in hand may not run, or returns nil if it does.
func (in *interpreter) uncertain() *unknown {
	return cmp.Or(in.doubt, cmp.Or(in.mayHave[:]...))
}

// bind makes the binding that code at this point would leave.
func (in *interpreter) bind(v value, at position) *binding {
	if u := in.uncertain(); u != nil {
		v = u
	}
	return &binding{value: v, at: at}
}

// maybe follows code that runs or not depending on u, and returns the value
// that the last of it would have.
func (in *interpreter) maybe(u *unknown, code ...*node) (last value) {
	if in.jump != jumpNone {
		return nil
	}
	outer := in.doubt
	in.doubt = cmp.Or(outer, u)
	for _, n := range code {
		if n != nil {
			last = in.run(n)
			if in.jump != jumpNone {
				in.mayHave[in.jump], in.jump = in.doubt, jumpNone
			}
		}
	}
	in.doubt = outer
	return last
}

func condition(u *unknown, at position) *unknown {
	return u.causes(at, "it is set under a condition that cannot be decided", "set it outside the condition")
}

// endJump ends a jump of the given kind, and says why it may have been made earlier.
func (in *interpreter) endJump(kind jump, outer *unknown) *unknown {
	if in.jump == kind {
		in.jump = jumpNone
	}
	u := in.mayHave[kind]
	in.mayHave[kind] = outer
	if u == outer {
		return nil
	}
	return u
}

// markUnfollowed records that code which we cannot follow runs here, and may set anything.
func (in *interpreter) markUnfollowed(u *unknown) {
	in.constants.hidden = cmp.Or(in.constants.hidden, u)
	in.locals.forget(u)
	in.env.hide(u)
}

// runFile follows a file and returns what it returns.
func (in *interpreter) runFile(program *node) value {
	for _, n := range program.children { // a function may be called above its declaration
		if n.kind == nodeFunction {
			in.functions[n.text] = n
		}
	}
	return in.runBody(program, int64(1))
}

func (in *interpreter) runBody(body *node, result value) value {
	outer := in.mayHave[jumpReturn]
	in.run(body)
	if in.jump == jumpReturn {
		result = in.result
	}
	if u := in.endJump(jumpReturn, outer); u != nil {
		return u
	}
	return result
}

// run follows a statement or an expression, and returns the value of the latter.
func (in *interpreter) run(n *node) value {
	in.steps++
	in.depth++
	defer func() { in.depth-- }()
	if in.steps > maxSteps || in.depth > maxDepth {
		u := unknownAt(n.at, "the file does too much to follow")
		in.steps = maxSteps
		in.markUnfollowed(u)
		return u
	}
	if in.jump != jumpNone {
		return nil
	}

	switch n.kind {
	case nodeBlock:
		for _, child := range n.children {
			in.run(child)
		}
	case nodeIf:
		if test := in.run(n.children[0]); firstUnknown(test) != nil {
			in.maybe(condition(firstUnknown(test), n.at), n.children[1:]...)
		} else if truthy(test) {
			in.run(n.children[1])
		} else {
			in.run(n.children[2])
		}
	case nodeSwitch:
		outer := in.mayHave[jumpBreak]
		in.runSwitch(n)
		in.endJump(jumpBreak, outer)
	case nodeMaybe:
		outer := in.mayHave[jumpBreak]
		for range 2 { // the second time sees what the first may have changed
			in.maybe(unknownAt(n.at, "it is set in a loop or a catch block"), n.children...)
		}
		in.endJump(jumpBreak, outer)
	case nodeFunction:
		if in.uncertain() != nil && in.functions[n.text] != n {
			n = &node{value: in.uncertain(), text: n.text, children: n.children}
		}
		in.functions[n.text] = n
	case nodeReturn:
		in.result = in.run(n.children[0])
		if in.jump == jumpNone {
			in.jump = jumpReturn
		}
	case nodeBreak:
		in.jump = jumpBreak
	default:
		return in.evaluate(n)
	}
	return nil
}

func (in *interpreter) runSwitch(n *node) {
	subject, cases := in.run(n.children[0]), n.children[1:]
	first := len(cases)
	for i, c := range cases {
		if len(c.children) == 1 {
			first = i // the default, unless a later label matches
			continue
		}
		match := equal(subject, in.run(c.children[1]), false, c.at)
		if u := firstUnknown(match); u != nil {
			for _, c := range cases {
				in.maybe(condition(u, n.at), c.children[0])
			}
			return
		}
		if truthy(match) {
			first = i
			break
		}
	}
	for _, c := range cases[first:] {
		in.run(c.children[0])
	}
}

// callDeclared follows a function that the files declare.
func (in *interpreter) callDeclared(function *node, args []value) value {
	caller := in.locals
	in.locals = &table{}
	defer func() { in.locals = caller }()
	for i, parameter := range function.children[1:] {
		switch {
		case i >= len(args):
			in.run(parameter) // assigns its default
		case parameter.kind == nodeAssign:
			in.assign(parameter.children[0], args[i])
		default:
			in.assign(parameter, args[i])
		}
	}
	if u := firstUnknown(function.value); u != nil {
		outer := in.mayHave[jumpReturn]
		in.maybe(u, function.children[0])
		in.endJump(jumpReturn, outer)
		return u
	}
	return in.runBody(function.children[0], nil)
}

package wpconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

func (in *interpreter) call(n *node) value {
	switch n.text { // these take variables, not values
	case "isset":
		for _, child := range n.children {
			v, _ := in.lookup(child)
			if u := firstUnknown(v); u != nil {
				return u
			} else if plain(v) == nil {
				return false
			}
		}
		return true
	case "empty":
		if len(n.children) == 1 {
			v, _ := in.lookup(n.children[0])
			return not(v)
		}
	case "unset", "global", "static":
		u := unknownAt(n.at, "it uses a variable named by "+n.text)
		for _, child := range n.children {
			if child.kind == nodeAssign {
				child = child.children[0]
			}
			if n.text == "unset" || in.locals != &in.globals {
				in.assign(child, u)
			}
			if n.text == "global" && in.locals != &in.globals {
				in.globals.set(child.text, &binding{value: u, at: n.at})
			}
		}
		return nil
	}

	args := in.arguments(n.children)
	if in.jump != jumpNone {
		return nil
	}
	if function, ok := in.functions[n.text]; ok {
		if function.value != nil {
			in.passByReference(n.children, firstUnknown(function.value), true)
		}
		return in.callDeclared(function, args)
	}
	c := call{name: n.text, at: n.at, args: args}
	for _, library := range []func(call) (value, bool){in.callDefining, in.callEnvironment, in.callFiles, callPure} {
		if v, ok := library(c); ok {
			return v
		}
	}
	u := c.unsupported()
	in.passByReference(n.children, u, false)
	return u
}

func (in *interpreter) arguments(nodes []*node) []value {
	args := make([]value, len(nodes))
	for i, n := range nodes {
		args[i] = in.run(n)
	}
	return args
}

// passByReference forgets variables that a function may have changed. PHP's
// own functions do that to arrays and to new variables, as sort and preg_match do.
func (in *interpreter) passByReference(args []*node, u *unknown, scalarsToo bool) {
	for _, arg := range args {
		if arg.kind != nodeVariable || isEnvArray(arg) {
			continue
		}
		v, set := in.lookup(arg)
		if _, isArray := v.(array); scalarsToo || isArray || !set {
			in.assign(arg, u)
		}
	}
}

// A call is a function's name, in lower case, and its arguments.
type call struct {
	name string
	at   position
	args []value
}

func (c call) unsupported() *unknown {
	return unknownAt(c.at, "only PHP can work out this call of "+c.name+"()")
}

// arg returns argument i, or fallback if it was left out.
func (c call) arg(i int, fallback value) value {
	if i < len(c.args) {
		return c.args[i]
	}
	return fallback
}

func (c call) text(i int) (string, *unknown) { return toString(c.arg(i, c.unsupported()), c.at) }

// withText applies f to the first argument, if that is known.
func (c call) withText(f func(string) value) value {
	s, u := c.text(0)
	if u != nil {
		return u
	}
	return f(s)
}

// callDefining handles the functions that create or ask about definitions.
func (in *interpreter) callDefining(c call) (value, bool) {
	switch c.name {
	case "define", "config::define", "config::remove":
		name, u := c.text(0)
		switch {
		case u != nil:
			in.constants.hidden = cmp.Or(in.constants.hidden, &unknown{at: c.at, why: "a constant with a computed name may be this one", fix: "define it before that"})
		case c.name == "define":
			in.define(name, in.bind(c.arg(1, c.unsupported()), c.at))
		case c.name == "config::remove" && in.uncertain() == nil:
			delete(in.staged.bindings, name)
		default:
			in.staged.set(name, in.bind(c.arg(1, nil), c.at))
		}
		return c.unsupported(), true
	case "config::get":
		return c.withText(func(name string) value {
			if b := in.staged.get(name); b != nil {
				return b.value
			}
			return c.unsupported()
		}), true
	case "config::apply":
		for _, name := range slices.Sorted(maps.Keys(in.staged.bindings)) {
			b := in.staged.get(name)
			in.define(name, in.bind(b.value, b.at))
		}
		return nil, true
	case "defined", "constant":
		return c.withText(func(name string) value {
			switch b := in.constant(name); {
			case b == nil && (c.name == "constant" || strings.HasPrefix(name, "PHP_")):
				return c.unsupported()
			case b != nil && (c.name == "constant" || firstUnknown(b.value) != nil):
				return b.value
			default:
				return b != nil
			}
		}), true
	case "function_exists":
		// We do not know all of PHP's functions, but one that the file itself
		// goes on to declare is taken to be new.
		return c.withText(func(name string) value {
			name = unqualified(name)
			if in.functions[name] == nil && in.declared[name] {
				return false
			}
			if in.functions[name] != nil || name == "getenv" {
				return true
			}
			return c.unsupported()
		}), true
	case "extract":
		in.locals.forget(c.unsupported())
		return c.unsupported(), true
	case "eval": // the Docker image's WORDPRESS_CONFIG_EXTRA
		code, u := c.text(0)
		if u == nil {
			program, err := in.parse("<?php "+code, c.at.String()+": evaluated code")
			if err == nil {
				return in.runFile(program), true
			}
			u = &unknown{at: c.at, why: err.Error(), fix: "correct that"}
		}
		in.markUnfollowed(u)
		return u, true
	case "exit":
		// Where a request may end here, what matters is the requests that go on.
		if in.uncertain() == nil {
			in.constants.hidden = cmp.Or(in.constants.hidden, &unknown{at: c.at, why: "PHP would exit first", fix: "give this process PHP's environment and files"})
			in.globals.hidden = cmp.Or(in.globals.hidden, in.constants.hidden)
			in.jump = jumpEnd
		}
		return nil, true
	}
	return nil, false
}

func (in *interpreter) callMethod(n *node) value {
	args := in.arguments(n.children)
	c := call{name: n.text, at: n.at, args: args[1:]}
	if d, ok := args[0].(*dotenv); ok {
		return in.callDotenv(d, c)
	}
	if strings.Contains(c.name, "load") || strings.Contains(c.name, "env") {
		in.env.hide(unknownAt(n.at, "the environment may have been changed by "+c.name+"()"))
	}
	return c.unsupported()
}

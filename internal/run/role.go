package run

import "errors"

// ErrOperatorOnly refuses a browser what is for an operator to decide.
var ErrOperatorOnly = errors.New("only an operator may do this, with an API key")

// A Role is who decides: the conversation's owner, or the site's staff. The zero Role is [Owner].
type Role string

// The roles.
const (
	Owner    Role = "owner"
	Operator Role = "operator"
)

// Allows reports whether a caller in the role by may decide what is for r to decide.
func (r Role) Allows(by Role) bool { return r != Operator || by == Operator }

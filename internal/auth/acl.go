package auth

import (
	"errors"
	"fmt"
	"slices"
)

// ErrForbidden refuses a browser token that is valid, but not for this call.
var ErrForbidden = errors.New("a browser token does not allow this")

// An Action is something that a caller may or may not do.
type Action string

// The actions. Each route has one of the first group.
const (
	Read    Action = "read"    // a session, its runs, their events and its messages
	Send    Action = "send"    // enqueue, retry or withdraw a message
	Cancel  Action = "cancel"  // a run
	Resume  Action = "resume"  // a paused job
	Take    Action = "take"    // a site's next job
	Work    Action = "work"    // start, report on and finish runs, and claim messages
	Manage  Action = "manage"  // create, list and erase sessions, and issue tokens
	Lease   Action = "lease"   // use leases, slots and fenced values
	Operate Action = "operate" // read the status, and test a wake

	SeeSecrets        Action = "see_secrets"         // get stored JSON without redaction
	OverridePath      Action = "override_path"       // name the path in Runctl-Path
	AuthenticateInURL Action = "authenticate_in_url" // send the credential in a stream's query
)

// acl says who may do each action. An action that it does not list is refused.
var acl = map[Action]struct {
	key, token bool
	grantable  bool // a token may, if it was issued with the action in allow
	siteOnly   bool // the call names a site, and no owner or workspace
}{
	Read:    {key: true, token: true},
	Send:    {key: true, token: true},
	Cancel:  {key: true, token: true},
	Resume:  {key: true, grantable: true},
	Take:    {key: true, siteOnly: true},
	Work:    {key: true},
	Manage:  {key: true},
	Lease:   {key: true, siteOnly: true},
	Operate: {key: true, siteOnly: true},

	SeeSecrets:        {key: true},
	OverridePath:      {key: true},   // a proxy's rules have not seen that path
	AuthenticateInURL: {token: true}, // EventSource can set no header, but URLs are logged
}

// SiteOnly reports whether the action is done for a site, and for no owner.
func (a Action) SiteOnly() bool { return acl[a].siteOnly }

// A Principal is an authenticated caller. The zero Principal may do nothing.
type Principal struct {
	// Token is nil for an API key. It confines a browser to one session, until it expires.
	Token *Claims
	key   bool
}

// Can reports whether p may do the action.
func (p Principal) Can(a Action) bool {
	return (p.key && acl[a].key) || (p.Token != nil && (acl[a].token || (acl[a].grantable && slices.Contains(p.Token.Allow, a))))
}

// Authorize fails with [ErrForbidden] unless p may do the action.
func (p Principal) Authorize(a Action) error {
	switch {
	case p.Can(a):
		return nil
	case acl[a].grantable:
		return fmt.Errorf("%w: it was not issued with allow: [%q]", ErrForbidden, a)
	}
	return fmt.Errorf("%w: this route needs an API key", ErrForbidden)
}

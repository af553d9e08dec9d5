package auth

import (
	"slices"
	"testing"
)

func TestWhoMayDoWhat(t *testing.T) {
	t.Parallel()
	browser := []Action{Read, Send, Cancel, AuthenticateInURL}
	for action := range acl {
		if (Principal{}).Can(action) {
			t.Errorf("nobody may %s", action)
		}
		if got := (Principal{Token: &Claims{}}).Can(action); got != slices.Contains(browser, action) {
			t.Errorf("a token may %s: %t", action, got)
		}
		if got := (Principal{key: true}).Can(action); got != (action != AuthenticateInURL) {
			t.Errorf("a key may %s: %t", action, got)
		}
	}
	if (Principal{key: true}).Can("unlisted") {
		t.Error("a key may do an action that is not in the table")
	}
}

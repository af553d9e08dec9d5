package api

import (
	"regexp"
	"strings"
)

// A secrecy says how much of a key's value a browser may not see.
type secrecy int

const (
	public     secrecy = iota
	secretText         // all but counts and flags
	secretValue
)

// The patterns match what [wordsOf] returns. A pattern that has no underscore at its start
// also matches the end of a joined word, such as _wpnonce or clientsecret.
const joinedEnd = `s?(code|hash|header|id|jar|key|salt|string|token|value)?_`

var (
	// credentialKey matches the keys whose values are secret even as numbers.
	credentialKey = regexp.MustCompile(`(?m)pass_?(w(or)?d|phrase)|credential` +
		`|(secret|authorization|bearer|cookie|nonce|jwt|pwd)` + joinedEnd +
		`|(access|activation|api|auth|consumer|encryption|license|logged_in|private|recovery|signing)_?key` + joinedEnd +
		`|(auth|logged_in)_?salt_|(admin|db|ftp|mailserver|smtp|user)_?pass_|auth_$` +
		`|(access|api|auth|claim|csrf|lease|otp|refresh|reset|session)_?token_$`)
	// tokenKey matches the keys under which text may be a credential, but a count is not.
	tokenKey = regexp.MustCompile(`(?m)(token|_o?auth)` + joinedEnd + `|^_pass_$`)
	// internalKey matches the further keys that agents-api hides from those who are not operators.
	internalKey = regexp.MustCompile(`_(diagnostics|output|package|provenance|raw|workflow)s?_`)

	// ordinaryWord matches the words that only happen to end as a secret's name does.
	ordinaryWord = regexp.MustCompile(`_(annonce|pallbearer)s?_`)
	wordGap      = regexp.MustCompile(`\PL+`)
	camelHump    = regexp.MustCompile(`(\p{Ll})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll})`)
)

// wordsOf returns a key's words in lower case, with an underscore on both sides of each.
// A capital may or may not begin a word, so there is a line for each reading.
func wordsOf(key string) string {
	words := wordGap.ReplaceAllString("_"+key+"_", "_")
	lower := strings.ToLower(words)
	if lower != words {
		lower += "\n" + strings.ToLower(camelHump.ReplaceAllString(words, "$1${3}_$2$4"))
	}
	return ordinaryWord.ReplaceAllString(lower, "_")
}

// secrecyInContent hides only credentials. It is for what a user is meant to read: what a
// pause asks and its answer, and a tool's input and result.
func secrecyInContent(words string) secrecy {
	switch {
	case credentialKey.MatchString(words):
		return secretValue
	case tokenKey.MatchString(words):
		return secretText
	}
	return public
}

// secrecyInMetadata also hides a runtime's internals.
func secrecyInMetadata(words string) secrecy {
	found := secrecyInContent(words)
	if found == public && internalKey.MatchString(words) {
		return secretText
	}
	return found
}

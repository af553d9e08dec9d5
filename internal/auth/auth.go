// Package auth recognises callers: backends by an API key, and browsers by a
// short-lived token for one session. One table, in acl.go, says what each may do.
//
// A token is a JWT, signed with a key derived from the first API key and
// verified against all of them, so keys rotate without logging anyone out. It
// is checked without the database, so this process's clock decides its expiry.
package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// MaxTokenTTL is the longest that a browser token lasts.
const MaxTokenTTL = time.Hour

// ErrUnauthenticated refuses a missing or wrong credential.
var ErrUnauthenticated = errors.New("send an API key, or a browser token that has not expired, as Authorization: Bearer or, if a host strips that header, alone in Runctl-Key")

// Keys are the API keys in force.
type Keys struct {
	digests [][sha256.Size]byte
	signing jwt.VerificationKeySet
}

// NewKeys returns Keys for one or more API keys.
func NewKeys(keys []string) *Keys {
	k := &Keys{}
	for _, key := range keys {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte("runctl browser token 1"))
		k.digests = append(k.digests, sha256.Sum256([]byte(key)))
		k.signing.Keys = append(k.signing.Keys, mac.Sum(nil))
	}
	return k
}

// Authenticate returns who holds an API key or a browser token, or [ErrUnauthenticated].
// Its timing reveals nothing of the keys, not even their lengths.
func (k *Keys) Authenticate(credential string) (Principal, error) {
	digest, found := sha256.Sum256([]byte(credential)), 0
	for _, known := range k.digests {
		found |= subtle.ConstantTimeCompare(known[:], digest[:])
	}
	if found == 1 {
		return Principal{key: true}, nil
	}
	var c jwtClaims
	_, err := jwt.ParseWithClaims(credential, &c, func(*jwt.Token) (any, error) { return k.signing, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())
	if err != nil || c.Subject == "" || c.Session == "" {
		return Principal{}, ErrUnauthenticated
	}
	return Principal{Token: &Claims{
		Site:      c.Site,
		Workspace: c.Workspace,
		Owner:     c.Subject,
		Session:   c.Session,
		ExpiresAt: c.ExpiresAt.Time,
		Allow:     c.Allow,
	}}, nil
}

// Claims are what a browser token says.
type Claims struct {
	Site      int64
	Workspace string
	Owner     string
	Session   string
	ExpiresAt time.Time
	// Allow has the actions that the token may do beyond those of every token.
	Allow []Action
}

type jwtClaims struct {
	jwt.RegisteredClaims
	Site      int64    `json:"site"`
	Workspace string   `json:"workspace,omitempty"`
	Session   string   `json:"session"`
	Allow     []Action `json:"allow,omitempty"`
}

// Sign returns a browser token. Its expiry is in whole seconds.
func (k *Keys) Sign(c Claims) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, jwtClaims{
		RegisteredClaims: jwt.RegisteredClaims{Subject: c.Owner, ExpiresAt: jwt.NewNumericDate(c.ExpiresAt)},
		Site:             c.Site,
		Workspace:        c.Workspace,
		Session:          c.Session,
		Allow:            c.Allow,
	}).SignedString(k.signing.Keys[0])
}

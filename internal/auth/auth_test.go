package auth

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func TestVerify(t *testing.T) {
	t.Parallel()
	const key = "a-test-key-of-some-length"
	must := func(token string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	keys := NewKeys([]string{key})
	pass := Pass{Site: 2, Workspace: "team:é", Owner: "user:7", Session: "s", ExpiresAt: time.Unix(time.Now().Unix()+3600, 0)}
	token := must(keys.Sign(pass))
	if got, err := keys.Verify(token); got != pass || err != nil {
		t.Errorf("got %v, %v, want %v", got, err, pass)
	}

	expired, other := pass, pass
	expired.ExpiresAt, other.Session = time.Now().Add(-time.Second), "other"
	otherToken := must(keys.Sign(other))
	granted := jwt.MapClaims{"sub": "user:7", "session": "s", "exp": pass.ExpiresAt.Unix()}
	for name, bad := range map[string]string{
		"empty":                    "",
		"an API key":               key,
		"expired":                  must(keys.Sign(expired)),
		"another server's":         must(NewKeys([]string{key + "x"}).Sign(pass)),
		"another's signature":      otherToken[:strings.LastIndex(otherToken, ".")] + token[strings.LastIndex(token, "."):],
		"unsigned":                 must(jwt.NewWithClaims(jwt.SigningMethodNone, granted).SignedString(jwt.UnsafeAllowNoneSignatureType)),
		"signed with the bare key": must(jwt.NewWithClaims(jwt.SigningMethodHS256, granted).SignedString([]byte(key))),
	} {
		if _, err := keys.Verify(bad); !errors.Is(err, ErrUnauthenticated) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if !keys.Has(key) || keys.Has(token) || keys.Has("") {
		t.Error("only the key is a key")
	}
}

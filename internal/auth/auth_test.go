package auth

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func TestAuthenticate(t *testing.T) {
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
	claims := Claims{Site: 2, Workspace: "team:é", Owner: "user:7", Session: "s", Allow: []Action{Resume}, ExpiresAt: time.Unix(time.Now().Unix()+3600, 0)}
	token := must(keys.Sign(claims))
	if got, err := keys.Authenticate(token); err != nil || got.key || !reflect.DeepEqual(*got.Token, claims) {
		t.Errorf("got %v, %v, want %v", got, err, claims)
	}

	expired, other := claims, claims
	expired.ExpiresAt, other.Session = time.Now().Add(-time.Second), "other"
	otherToken := must(keys.Sign(other))
	granted := jwt.MapClaims{"sub": "user:7", "session": "s", "exp": claims.ExpiresAt.Unix()}
	for name, bad := range map[string]string{
		"empty":                    "",
		"expired":                  must(keys.Sign(expired)),
		"another server's":         must(NewKeys([]string{key + "x"}).Sign(claims)),
		"another's signature":      otherToken[:strings.LastIndex(otherToken, ".")] + token[strings.LastIndex(token, "."):],
		"unsigned":                 must(jwt.NewWithClaims(jwt.SigningMethodNone, granted).SignedString(jwt.UnsafeAllowNoneSignatureType)),
		"signed with the bare key": must(jwt.NewWithClaims(jwt.SigningMethodHS256, granted).SignedString([]byte(key))),
	} {
		if _, err := keys.Authenticate(bad); !errors.Is(err, ErrUnauthenticated) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if got, err := keys.Authenticate(key); got != (Principal{key: true}) || err != nil {
		t.Errorf("the key: got %v, %v", got, err)
	}
}

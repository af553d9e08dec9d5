package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/runctl/runctl/internal/auth"
)

// pathOf returns the path that the caller named, still escaped, so that an id
// may hold a slash.
//
// A proxy that decodes the path can turn one id into another and leave no
// trace, so a backend may repeat the path in Runctl-Path. The proxy's rules have
// not seen that one, so it counts only with an API key, and only under /v1/.
func (a *API) pathOf(r *http.Request) (string, error) {
	own := r.URL.RawPath
	if own == "" {
		own = r.URL.EscapedPath()
	}
	named, sent, err := singleHeader(r.Header, "Runctl-Path")
	if !sent || named == own {
		return own, nil
	}
	principal, _ := a.Keys.Authenticate(credentialOf(r.Header)) // the route refuses a bad credential
	switch {
	case !principal.Can(auth.OverridePath):
		return own, nil
	case err != nil:
		return "", fmt.Errorf("%w: Runctl-Path: %w", errInvalid, err)
	case !strings.HasPrefix(named, "/v1/"), strings.ContainsAny(named, "?#"):
		return "", fmt.Errorf("%w: Runctl-Path must be the percent-encoded path from /v1/ on, without the query", errInvalid)
	}
	return named, nil
}

// withoutEmptySegments drops the slashes that a careless join of a URL leaves.
func withoutEmptySegments(path string) string {
	return "/" + strings.Join(strings.FieldsFunc(path, func(c rune) bool { return c == '/' }), "/")
}

// checkSlashes refuses a path that has a spare slash next to one of its route's
// ids. A proxy may have decoded it from the id's own %2F, and dropping it would
// name another id.
func checkSlashes(path, pattern string) error {
	if !strings.Contains(path, "//") && !strings.HasSuffix(path, "/") {
		return nil
	}
	segments, parts := strings.Split(path, "/")[1:], strings.Split(pattern, "/")[1:]
	for i, segment := range segments {
		if segment == "" {
			continue
		}
		if name, isID := strings.CutPrefix(parts[0], "{"); isID && slices.Contains(segments[i-1:min(i+2, len(segments))], "") {
			return fmt.Errorf("%w: a spare slash next to %s may be part of it: remove the slash or, if a proxy decodes %%2F, send the path in Runctl-Path",
				errInvalid, strings.TrimSuffix(name, "}"))
		}
		parts = parts[1:]
	}
	return nil
}

package infer

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// ErrOriginForbidden refuses a URL whose origin is not allowed.
var ErrOriginForbidden = errors.New("model calls may not go to that origin")

// publicOrigins are allowed without a setting.
var publicOrigins = []string{
	"https://api.openai.com",
	"https://api.anthropic.com",
	"https://generativelanguage.googleapis.com",
	"https://openrouter.ai",
}

// Origins are where calls may go, each in lower case and without its scheme's default port.
type Origins []string

// NewOrigins returns the public origins, and those of --model-origin.
func NewOrigins(further []string) Origins {
	origins := slices.Clone(publicOrigins)
	for _, origin := range further {
		if !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	return origins
}

// resolve returns the address to call for a URL. Its scheme and host are the allowed
// origin's own text, so no spelling can mean one host here and another to the dialer.
func (o Origins) resolve(u *url.URL) (url.URL, error) {
	defaultPort := ":443"
	if u.Scheme == "http" {
		defaultPort = ":80"
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
	origin := u.Scheme + "://" + host
	if !slices.Contains(o, origin) {
		return url.URL{}, fmt.Errorf("%w: to allow it, start the server with --model-origin %.300q", ErrOriginForbidden, origin)
	}
	return url.URL{Scheme: u.Scheme, Host: host, Path: u.Path, RawPath: u.RawPath, RawQuery: u.RawQuery}, nil
}

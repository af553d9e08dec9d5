package config

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// cleanOrigin returns an origin as browsers send it, by the WHATWG URL Standard.
func cleanOrigin(origin string) (string, bool) {
	origin = strings.TrimRight(strings.TrimSpace(origin), "/")
	u, err := url.Parse(origin)
	if _, authority, _ := strings.Cut(origin, "://"); err != nil || u.Scheme == "" || u.Hostname() == "" || strings.ContainsAny(authority, "/?#@*") {
		return origin, origin == "*"
	}
	host, err := originHost(u.Hostname())
	if err != nil {
		return origin, false
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil {
			return origin, false
		}
		host += ":" + strconv.FormatUint(port, 10)
	}
	return strings.TrimSuffix(u.Scheme+"://"+host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), true
}

// browserIDNA differs from idna.Lookup as browsers do: it allows names such as my_app and r3--x.
var browserIDNA = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// originHost returns a name in lower case and punycode, or an address in its shortest form.
func originHost(host string) (string, error) {
	ip, err := netip.ParseAddr(host)
	switch {
	case err != nil, ip.Is4():
		return browserIDNA.ToASCII(host)
	case ip.Is4In6(): // browsers write no dots in an IPv6 address
		b := ip.As4()
		return fmt.Sprintf("[::ffff:%x:%x]", binary.BigEndian.Uint16(b[:2]), binary.BigEndian.Uint16(b[2:])), nil
	}
	return "[" + ip.String() + "]", nil
}

// cleanModelOrigins spells each --model-origin in the one way that calls are compared with.
func (c *Config) cleanModelOrigins() error {
	var origins []string
	for _, given := range c.ModelOrigins {
		origin, ok := cleanOrigin(given)
		if !ok || !strings.HasPrefix(origin, "http://") && !strings.HasPrefix(origin, "https://") {
			// The value is not shown, since a URL that was pasted whole may hold a key.
			return errors.New("--model-origin must be http:// or https:// and a host with no path, such as http://127.0.0.1:11434")
		}
		origins = append(origins, origin)
	}
	c.ModelOrigins = origins
	return nil
}

// OriginOf returns the origin that a browser sends from a page at address.
func OriginOf(address string) (string, bool) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return "", false
	}
	return cleanOrigin(u.Scheme + "://" + u.Host)
}

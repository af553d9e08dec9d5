package infer

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	redacted = "[redacted]"
	// A value that is shorter than these would match ordinary words.
	shortestCredential = 4
	shortestOtherValue = 12
)

var (
	credentialName = regexp.MustCompile(`(?i)auth|key|token|secret|cookie|password|credential|^sig|^code$`)
	// publicHeader matches the headers whose values are no secret, and which explain an error that quotes them.
	publicHeader = regexp.MustCompile(`^(Accept.*|Content-Type|User-Agent|.*-(Version|Beta))$`)
)

// A scrubber removes a request's credentials from a provider's words.
type scrubber struct{ replacer *strings.Replacer }

func newScrubber(request *providerRequest) scrubber {
	var found secrets
	for name, values := range request.header {
		if !publicHeader.MatchString(name) {
			found.add(name, values[0])
		}
	}
	for pair := range strings.SplitSeq(request.url.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		found.add(name, value)
		if decoded, err := url.QueryUnescape(value); err == nil {
			found.add(name, decoded)
		}
	}
	found.addFields(request.body)

	// Of two secrets that begin alike, the longer must go first.
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range found {
		pairs = append(pairs, secret, redacted)
	}
	return scrubber{replacer: strings.NewReplacer(pairs...)}
}

type secrets []string

// add takes a value in each spelling that a provider might quote it in.
func (s *secrets) add(name, value string) {
	shortest := shortestOtherValue
	if credentialName.MatchString(name) {
		shortest = shortestCredential
	}
	for _, part := range credentialParts(value) {
		if len(part) >= shortest {
			*s = append(*s, part, url.QueryEscape(part), html.EscapeString(part), strings.ReplaceAll(part, "/", `\/`))
		}
	}
}

// credentialParts returns a value, and what it holds after a scheme such as Bearer, or as cookies.
func credentialParts(value string) []string {
	parts := []string{value}
	if _, token, found := strings.Cut(value, " "); found {
		token = strings.TrimSpace(token)
		parts = append(parts, token)
		if basic, err := base64.StdEncoding.DecodeString(token); err == nil {
			_, password, _ := strings.Cut(string(basic), ":")
			parts = append(parts, password)
		}
	}
	for cookie := range strings.SplitSeq(value, ";") {
		_, content, _ := strings.Cut(cookie, "=")
		parts = append(parts, content)
	}
	return parts
}

// addFields takes the credentials in a body, such as the token of an MCP server.
func (s *secrets) addFields(body []byte) {
	const longestCredential = 8 << 10
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body))
	var name string
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return
		}
		container, position := decoder.StackIndex(decoder.StackDepth())
		switch {
		case container != '{' || token.Kind() != '"':
		case position%2 == 1:
			name = token.String()
		case credentialName.MatchString(name) && len(token.String()) <= longestCredential:
			s.add(name, token.String())
		}
	}
}

func (s scrubber) text(text string) string { return s.replacer.Replace(text) }

// json scrubs each string of a valid document, which stays valid.
func (s scrubber) json(document jsontext.Value) jsontext.Value {
	var scrubbed bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(document)), jsontext.NewEncoder(&scrubbed)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return bytes.TrimSpace(scrubbed.Bytes())
		}
		if token.Kind() == '"' {
			token = jsontext.String(s.text(token.String()))
		}
		if err := encoder.WriteToken(token); err != nil { // two names have become the same
			return jsontext.Value(`"` + redacted + `"`)
		}
	}
}

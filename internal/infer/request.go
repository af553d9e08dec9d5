package infer

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/runctl/runctl/internal/model"
)

// ErrInvalid refuses a request that cannot be sent. No error quotes its URL, its body or a header's value.
var ErrInvalid = errors.New("invalid request")

// A providerRequest is what is sent to a provider. It holds the key and the prompt, so it is never stored or logged.
type providerRequest struct {
	format *model.Format
	url    url.URL
	header http.Header
	body   []byte
	// estimate is the tokens of its input.
	estimate int64
}

// newProviderRequest checks an ordinary request, and makes it ask for a stream.
func newProviderRequest(origins Origins, address string, headers map[string]string, body jsontext.Value) (*providerRequest, error) {
	given, err := url.Parse(address)
	if err != nil || given.Host == "" || given.Scheme != "http" && given.Scheme != "https" || strings.Contains(given.RawQuery, " ") {
		return nil, fmt.Errorf("%w: url must be a whole URL that begins with http:// or https://", ErrInvalid)
	}
	format := model.FormatOf(given.Path)
	if format == nil {
		return nil, fmt.Errorf("%w: the path of url must end in /chat/completions, /responses, /messages or :generateContent", ErrInvalid)
	}
	target, err := origins.resolve(given)
	if err != nil {
		return nil, err
	}
	if given.User != nil {
		return nil, fmt.Errorf("%w: url must have no user name or password: send them in headers", ErrInvalid)
	}
	header, err := providerHeader(headers)
	if err != nil {
		return nil, err
	}
	streaming, err := format.StreamBody(body)
	if err != nil {
		return nil, fmt.Errorf("%w: body must be a JSON object", ErrInvalid)
	}
	return &providerRequest{format: format, url: format.StreamURL(target), header: header, body: streaming, estimate: model.EstimateInput(body)}, nil
}

// connectionHeaders describe the connection and not the call, so a caller's are dropped.
var connectionHeaders = []string{
	"Accept-Encoding", "Connection", "Expect", "Host", "Keep-Alive", "Proxy-Authorization",
	"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

func providerHeader(headers map[string]string) (http.Header, error) {
	header := http.Header{"Content-Type": {"application/json"}, "Accept-Encoding": {"identity"}, "User-Agent": {"runctl"}}
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) {
			// A whole line, with its key, is the likely mistake.
			return nil, fmt.Errorf("%w: headers has a name that HTTP does not allow", ErrInvalid)
		}
		value = strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("%w: the header %.100s has a line break or a control character", ErrInvalid, name)
		}
		name = http.CanonicalHeaderKey(name)
		if !slices.Contains(connectionHeaders, name) && !strings.HasPrefix(name, "Content-") {
			header.Set(name, value)
		}
	}
	return header, nil
}

// size is about how much memory the request holds.
func (r *providerRequest) size() int64 {
	size := len(r.body) + len(r.url.Path) + len(r.url.RawQuery)
	for name, values := range r.header {
		size += len(name) + len(values[0])
	}
	return int64(size)
}

// origin is the part of the address that may be shown.
func (r *providerRequest) origin() string { return r.url.Scheme + "://" + r.url.Host }

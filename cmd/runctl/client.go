package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	defaultURL = "http://127.0.0.1:8420"
	// callTimeout outlasts the longest wait that the API offers.
	callTimeout = 90 * time.Second
)

// connection is the flags that every command has. The key is no flag, since other
// users of the machine can read a command line.
type connection struct {
	URL     string `name:"url" env:"RUNCTL_URL" placeholder:"URL" help:"The server. Default: ${url}."`
	KeyFile string `name:"api-key-file" env:"RUNCTL_API_KEY_FILE" placeholder:"FILE" help:"A file of keys, as the server takes, if RUNCTL_API_KEY is not set."`
	Site    uint32 `placeholder:"ID" help:"A site of the network. Default: all sites, and for leases the main site."`
}

// A client calls the API as one caller. Zero fields of the caller are not sent.
type client struct {
	base, key        string
	site             int64
	owner, workspace string
}

func (c connection) client() (client, error) {
	base := strings.TrimRight(cmp.Or(strings.TrimSpace(c.URL), defaultURL), "/")
	if u, err := url.Parse(base); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") || strings.ContainsAny(base, "?#") {
		return client{}, errors.New("RUNCTL_URL or --url must be the server's address, such as " + defaultURL)
	}
	key, err := readKey(c.KeyFile)
	return client{base: base, key: key, site: int64(c.Site)}, err
}

// A problem is a refusal by the server.
type problem struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
	Holder string `json:"holder"`
}

func (p *problem) Error() string { return printable(p.Detail) + " (" + p.Code + ")" }

// refused reports whether err is a refusal with that code.
func refused(err error, code string) bool {
	p, ok := errors.AsType[*problem](err)
	return ok && p.Code == code
}

// route joins the segments of a path under /v1, any of which may be an id.
func route(segments ...string) string {
	path := "/v1"
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// A redirect is not followed, since it would take the key along.
var httpClient = &http.Client{Timeout: callTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// fields are the body of a call.
type fields map[string]any

func (c client) get(ctx context.Context, path string, query url.Values, reply any) error {
	return c.call(ctx, http.MethodGet, path, query, nil, reply)
}

// post calls a route. reply may be nil.
func (c client) post(ctx context.Context, path string, in fields, reply any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, path, nil, body, reply)
}

func (c client) call(ctx context.Context, method, path string, query url.Values, body []byte, reply any) error {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.URL.RawQuery = query.Encode()
	// A proxy may want Authorization for itself, and may decode the path.
	req.Header = http.Header{"Runctl-Key": {c.key}, "Runctl-Path": {path}, "Content-Type": {"application/json"}, "User-Agent": {"runctl"}}
	if c.site != 0 {
		req.Header.Set("Runctl-Site", strconv.FormatInt(c.site, 10))
	}
	if c.owner != "" {
		req.Header.Set("Runctl-Owner", c.owner)
	}
	if c.workspace != "" {
		req.Header.Set("Runctl-Workspace", c.workspace)
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return fmt.Errorf("cannot call the server at %s: %w", req.URL.Host, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	var refusal problem
	switch ok := resp.StatusCode/100 == 2; {
	case err != nil:
		return fmt.Errorf("read the reply of %s: %w", req.URL.Host, err)
	case ok && (reply == nil || json.Unmarshal(text, reply) == nil):
		return nil
	case !ok && json.Unmarshal(text, &refusal) == nil && refusal.Code != "":
		return &refusal
	}
	return fmt.Errorf("%s answered %s, and not as runctl-server does: check RUNCTL_URL", req.URL.Host, resp.Status)
}

// listPage returns a page of sessions or leases, and moves the query's cursor past it.
func listPage[T any](ctx context.Context, c client, path string, query url.Values) ([]T, error) {
	var page struct {
		Sessions []T    `json:"sessions"`
		Leases   []T    `json:"leases"`
		Cursor   string `json:"cursor"`
	}
	if err := c.get(ctx, path, query, &page); err != nil {
		return nil, err
	}
	query.Set("cursor", page.Cursor)
	return append(page.Sessions, page.Leases...), nil
}

// isLastPage reports whether [listPage] has come to the end of a query.
func isLastPage(query url.Values) bool { return query.Get("cursor") == "" }

// listAll follows a listing to its last page.
func listAll[T any](ctx context.Context, c client, path string, query url.Values) (all []T, err error) {
	for {
		page, err := listPage[T](ctx, c, path, query)
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
		if isLastPage(query) {
			return all, nil
		}
	}
}

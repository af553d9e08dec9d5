package session

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/runctl/runctl/internal/batch"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	callbackTimeout  = 3 * time.Second
	maxCallbackReply = 64 << 10
)

// Callback is the source that asks a URL. It POSTs {"site","session_id"}, and
// expects 200 {"owner":"type:key","workspace":"type:id"} or 404. With no
// workspace, the session is the site's own.
//
// A session has one request under way at a time. The lookups that arrive
// meanwhile share the next, so none gets an answer older than itself.
type Callback struct {
	url     string
	secret  []byte
	client  *http.Client
	lookups *batch.Group[sessionRef, struct{}, *Ownership]
}

type sessionRef struct {
	site wordpress.Site
	id   string
}

// NewCallback returns a source that signs its requests with secret.
func NewCallback(url, secret string) *Callback {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost = 64, 64
	c := &Callback{url: url, secret: []byte(secret), client: &http.Client{
		Transport: transport,
		Timeout:   callbackTimeout,
		// A redirect could hand the decision to anyone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.lookups = batch.New(1, c.ask)
	c.lookups.Timeout = 2 * callbackTimeout // the request before, and its own
	return c
}

// Close drops the source's idle connections.
func (c *Callback) Close() { c.client.CloseIdleConnections() }

// Lookup implements [Source].
func (c *Callback) Lookup(ctx context.Context, site wordpress.Site, id string) (*Ownership, error) {
	return c.lookups.Do(ctx, sessionRef{site, id})
}

func (c *Callback) ask(ctx context.Context, ref sessionRef, _ []struct{}) (*Ownership, error) {
	req, err := c.request(ctx, ref.site, ref.id)
	if err != nil {
		return nil, err
	}
	resp, err := c.client.Do(req)
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the URL may hold a secret
	}
	if err != nil {
		return nil, fmt.Errorf("ask the callback: %w", err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxCallbackReply))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the callback's reply: %w", err)
	case resp.StatusCode == http.StatusNotFound:
		return nil, nil
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the callback answered %d, not 200 or 404", resp.StatusCode)
	}
	return parseOwnership(reply, ref.site)
}

func (c *Callback) request(ctx context.Context, site wordpress.Site, id string) (*http.Request, error) {
	body, err := json.Marshal(struct {
		Site      int64  `json:"site"`
		SessionID string `json:"session_id"`
	}{site.ID, id})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	now := time.Now().Unix()
	mac := hmac.New(sha256.New, c.secret)
	fmt.Fprintf(mac, "%d.%s", now, body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Runctl-Signature", fmt.Sprintf("t=%d,v1=%x", now, mac.Sum(nil)))
	// The request only reads. This unsent header lets net/http repeat it on a
	// kept-alive connection that turns out to be closed.
	req.Header["Idempotency-Key"] = nil
	return req, nil
}

func parseOwnership(reply []byte, site wordpress.Site) (*Ownership, error) {
	var fields struct {
		Owner     string `json:"owner"`
		Workspace string `json:"workspace"`
	}
	// A misspelled workspace must not pass for none, which means the site's own.
	decodeErr := json.Unmarshal(bytes.TrimPrefix(reply, []byte("\ufeff")), &fields, json.RejectUnknownMembers(true))
	owner, ownerErr := ParseOwner(fields.Owner)
	workspace, workspaceErr := SiteWorkspace(site), error(nil)
	if fields.Workspace != "" {
		workspace, workspaceErr = ParseWorkspace(fields.Workspace)
	}
	if errors.Join(decodeErr, ownerErr, workspaceErr) != nil {
		return nil, errors.New(`the callback's reply is not {"owner":"type:key","workspace":"type:id"}`)
	}
	return new(ownershipOf(owner, workspace)), nil
}

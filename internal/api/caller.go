package api

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/wordpress"
)

// credentialOf returns the API key or browser token in the headers, or "".
// Runctl-Key decides if it is sent, since Authorization may then be a proxy's.
func credentialOf(header http.Header) string {
	switch key, sent, err := singleHeader(header, "Runctl-Key"); {
	case err != nil:
		return ""
	case sent:
		return key
	}
	scheme, credential, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

// authenticate sets who the request's caller is, and returns the id of its site.
func (a *API) authenticate(req *request, who audience) (site int64, err error) {
	credential := credentialOf(req.Header)
	if a.Keys.Has(credential) {
		site = a.Install.Main().ID
		err = req.readHeaders(&site, who != sites)
		return site, err
	}
	// EventSource can set no header. URLs are logged, so no API key is taken there.
	if credential == "" && req.streams() {
		credential = req.URL.Query().Get("access_token")
	}
	pass, err := a.Keys.Verify(credential)
	if err != nil {
		return 0, err
	}
	if who != browsers {
		return 0, fmt.Errorf("%w: this route needs an API key", errScope)
	}
	return pass.Site, req.adopt(pass)
}

// readHeaders overwrites the site, owner and workspace that the headers name.
func (r *request) readHeaders(site *int64, owned bool) error {
	err := parseHeader(r, "Runctl-Site", site, wordpress.ErrNoSite, func(text string) (int64, error) {
		id, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return 0, fmt.Errorf("%w: it must be a site's number", wordpress.ErrNoSite)
		}
		return int64(id), nil
	})
	if err != nil || !owned {
		return err
	}
	if err := parseHeader(r, "Runctl-Owner", &r.caller.Owner, session.ErrInvalidOwner, session.ParseOwner); err != nil {
		return err
	}
	return parseHeader(r, "Runctl-Workspace", &r.caller.Workspace, session.ErrInvalidWorkspace, session.ParseWorkspace)
}

func parseHeader[T any](r *request, name string, into *T, invalid error, parse func(string) (T, error)) error {
	text, sent, err := singleHeader(r.Header, name)
	if err != nil {
		return fmt.Errorf("%w: %w", invalid, err)
	}
	if sent {
		*into, err = parse(text)
	}
	return err
}

// adopt makes the request's caller the one that a browser token names. Headers
// and the path may only agree with it.
func (r *request) adopt(pass auth.Pass) error {
	var ownerErr, workspaceErr error
	r.caller.Owner, ownerErr = session.ParseOwner(pass.Owner)
	if pass.Workspace != "" {
		r.caller.Workspace, workspaceErr = session.ParseWorkspace(pass.Workspace)
	}
	if errors.Join(ownerErr, workspaceErr) != nil {
		return auth.ErrUnauthenticated
	}
	r.caller.TokenSession, r.tokenExpiry = pass.Session, pass.ExpiresAt

	granted, site := r.caller.Caller, pass.Site
	if err := r.readHeaders(&site, true); err != nil {
		return err
	}
	if r.caller.Caller != granted || site != pass.Site {
		return fmt.Errorf("%w: a Runctl- header contradicts it", errScope)
	}
	if escaped := r.PathValue("session_id"); escaped != "" {
		text, _ := url.PathUnescape(escaped)
		if id, _ := session.CleanID(text); id != pass.Session {
			return fmt.Errorf("%w: it is for another session", errScope)
		}
	}
	return nil
}

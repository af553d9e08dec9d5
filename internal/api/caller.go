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

// authorize identifies the request's caller, checks that it may do the action,
// and returns the id of its site.
func (a *API) authorize(req *request, action auth.Action) (site int64, err error) {
	credential := credentialOf(req.Header)
	inURL := credential == "" && req.streams()
	if inURL {
		credential = req.URL.Query().Get("access_token")
	}
	req.principal, err = a.Keys.Authenticate(credential)
	if err != nil || (inURL && !req.principal.Can(auth.AuthenticateInURL)) {
		return 0, auth.ErrUnauthenticated
	}
	if err := req.principal.Authorize(action); err != nil {
		return 0, err
	}
	if token := req.principal.Token; token != nil {
		return token.Site, req.applyToken(token)
	}
	site = a.Install.Main().ID
	err = req.readHeaders(&site, action.SiteOnly())
	return site, err
}

// readHeaders overwrites the site, owner and workspace that the headers name.
func (r *request) readHeaders(site *int64, siteOnly bool) error {
	err := parseHeader(r, "Runctl-Site", site, wordpress.ErrNoSite, func(text string) (int64, error) {
		id, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return 0, fmt.Errorf("%w: it must be a site's number", wordpress.ErrNoSite)
		}
		return int64(id), nil
	})
	if err != nil || siteOnly {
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

// applyToken makes the request's caller the one that a browser token names. Headers
// and the path may only agree with it.
func (r *request) applyToken(token *auth.Claims) error {
	var ownerErr, workspaceErr error
	r.caller.Owner, ownerErr = session.ParseOwner(token.Owner)
	if token.Workspace != "" {
		r.caller.Workspace, workspaceErr = session.ParseWorkspace(token.Workspace)
	}
	if errors.Join(ownerErr, workspaceErr) != nil {
		return auth.ErrUnauthenticated
	}
	r.caller.TokenSession = token.Session

	granted, site := r.caller.Caller, token.Site
	if err := r.readHeaders(&site, false); err != nil {
		return err
	}
	if r.caller.Caller != granted || site != token.Site {
		return fmt.Errorf("%w: a Runctl- header contradicts it", auth.ErrForbidden)
	}
	text, _ := url.PathUnescape(r.PathValue("session_id"))
	if id, _ := session.CleanID(text); r.PathValue("session_id") != "" {
		return r.checkTokenSession(id)
	}
	return nil
}

// checkTokenSession fails if the caller has a browser token for another session.
func (r *request) checkTokenSession(id string) error {
	if r.principal.Token != nil && id != r.principal.Token.Session {
		return fmt.Errorf("%w: it is for another session", auth.ErrForbidden)
	}
	return nil
}

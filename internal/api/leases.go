package api

import (
	"cmp"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/session"
)

const minLeaseToken = 16

type grantView struct {
	Name      string `json:"name"`
	Token     string `json:"token,omitzero"`
	Scope     string `json:"scope,omitzero"`
	Slot      int    `json:"slot,omitzero"`
	Fence     *int64 `json:"fence"`
	ExpiresAt string `json:"expires_at"`
}

func viewGrant(l lease.Lease, token string) grantView {
	return grantView{Name: l.Name, Token: token, Fence: orNull(l.Fence), ExpiresAt: timestamp(l.ExpiresAt)}
}

type leaseView struct {
	Name      string         `json:"name"`
	Status    lease.Status   `json:"status"`
	Holder    string         `json:"holder"`
	ExpiresAt *string        `json:"expires_at"`
	Fence     *int64         `json:"fence"`
	Metadata  jsontext.Value `json:"metadata"`
}

func (r *request) viewLease(l lease.Lease) leaseView {
	view := leaseView{Name: l.Name, Status: l.Status, Holder: l.Holder, Fence: orNull(l.Fence), Metadata: r.visibleJSON(l.Metadata, "{}")}
	if l.Status != lease.Unlocked {
		view.ExpiresAt = new(timestamp(l.ExpiresAt))
	}
	return view
}

type valueView struct {
	Key   string  `json:"key"`
	Value *string `json:"value"`
}

func (f *fields) leaseRequest() lease.Request {
	req := lease.Request{Token: f.id("token"), Holder: f.text("holder"), TTLSeconds: f.count("ttl_seconds", maxTTLSeconds), Wait: f.wait()}
	if req.Token != "" && utf8.RuneCountInString(req.Token) < minLeaseToken {
		f.fail("token", fmt.Sprintf("must have at least %d characters", minLeaseToken))
	}
	if len(req.Holder) > session.MaxID {
		f.fail("holder", fmt.Sprintf("is longer than %d bytes", session.MaxID))
	}
	return req
}

func (a *API) acquireLease(r *request) (int, any, error) {
	name := r.pathID("name")
	req := r.in.leaseRequest()
	req.Metadata = r.in.object("metadata")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	grant, err := a.Leases.Acquire(r.Context(), r.caller.Site.Options(), name, req)
	if err != nil {
		return 0, nil, err
	}
	return createdIf(grant.New), viewGrant(grant.Leases[0], grant.Token), nil
}

func (a *API) refreshLease(r *request) (int, any, error) {
	name := r.pathID("name")
	token := r.in.requiredID("token")
	ttl := r.in.count("ttl_seconds", maxTTLSeconds)
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	l, err := a.Leases.Refresh(r.Context(), r.caller.Site.Options(), name, token, ttl)
	return http.StatusOK, viewGrant(l, token), err
}

const maxFence = 1<<53 - 1

func (a *API) releaseLease(r *request) (int, any, error) {
	name := r.pathID("name")
	token := r.in.id("token")
	fence := r.in.integer("fence", 1, maxFence)
	if (token == "") == (fence == 0) {
		r.in.fail("token", "is required, or else fence in its place")
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if fence != 0 {
		return http.StatusNoContent, nil, a.Leases.ReleaseGrant(r.Context(), r.caller.Site.Options(), name, int64(fence))
	}
	return http.StatusNoContent, nil, a.Leases.Release(r.Context(), r.caller.Site.Options(), name, token)
}

func (a *API) getLease(r *request) (int, any, error) {
	name := r.pathID("name")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	l, err := a.Leases.Get(r.Context(), r.caller.Site.Options(), name)
	return http.StatusOK, r.viewLease(l), err
}

func (a *API) listLeases(r *request) (int, any, error) {
	cursor := r.in.word("cursor")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	leases, next, err := a.Leases.List(r.Context(), r.caller.Site.Options(), cursor)
	return http.StatusOK, struct {
		Leases []leaseView `json:"leases"`
		Cursor string      `json:"cursor"`
	}{Leases: viewAll(leases, r.viewLease), Cursor: next}, err
}

func (a *API) swapValue(r *request) (int, any, error) {
	r.in.require("key", "value")
	name := r.pathID("name")
	token := r.in.requiredID("token")
	key := r.in.id("key")
	expected := r.in.optionalText("expected")
	value := r.in.text("value")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	err := a.Leases.Swap(r.Context(), r.caller.Site.Options(), name, token, key, expected, value)
	return http.StatusOK, valueView{Key: key, Value: &value}, err
}

func (a *API) getValue(r *request) (int, any, error) {
	key := r.pathID("key")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	value, err := a.Leases.Value(r.Context(), r.caller.Site.Options(), key)
	return http.StatusOK, valueView{Key: key, Value: value}, err
}

func (a *API) acquireSlots(r *request) (int, any, error) {
	pool := cmp.Or(r.in.id("pool"), lease.DefaultPool)
	scopes := r.in.scopes()
	req := r.in.leaseRequest()
	if len(pool) > lease.MaxPool {
		r.in.fail("pool", fmt.Sprintf("is longer than %d bytes", lease.MaxPool))
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	grant, err := a.Leases.AcquireSlots(r.Context(), r.caller.Site.Options(), pool, scopes, req)
	if err != nil {
		return 0, nil, err
	}
	slots := make([]grantView, len(scopes))
	for i, l := range grant.Leases {
		slots[i] = viewGrant(l, "")
		slots[i].Scope, slots[i].Slot = scopes[i].Name, grant.Slots[i]
	}
	return createdIf(grant.New), struct {
		Token  string      `json:"token"`
		Leases []grantView `json:"leases"`
	}{Token: grant.Token, Leases: slots}, nil
}

func (f *fields) scopes() (scopes []lease.Scope) {
	var items []jsontext.Value
	if json.Unmarshal(f.list("scopes"), &items) != nil || len(items) > lease.MaxScopes {
		f.fail("scopes", fmt.Sprintf("must list 1 to %d objects, each with scope and limit", lease.MaxScopes))
		return nil
	}
	for i, item := range items {
		in, ok := objectFields(item)
		in.prefix = fmt.Sprintf("scopes[%d].", i)
		if !ok {
			f.fail(fmt.Sprintf("scopes[%d]", i), "must be a JSON object")
		}
		scopes = append(scopes, lease.Scope{Name: in.requiredID("scope"), Limit: in.count("limit", lease.MaxSlots)})
		f.keep(in.done())
	}
	return scopes
}

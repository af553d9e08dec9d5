package api

import (
	"net/http"
	"strings"

	"github.com/swaggest/swgui"
	"github.com/swaggest/swgui/v5emb"
)

// rememberIDs keeps the ids that the server made up, for the next examples.
const rememberIDs = `function (response) {
	const reply = { pause_id: response.body?.pause?.id, ...response.body };
	for (const name of ['run_id', 'claim_token', 'claim_id', 'queued_message_id', 'pause_id']) {
		if (reply[name]) (window.lastIDs ??= {})['LAST_' + name.toUpperCase()] = reply[name];
	}
	return response;
}`

// prepareRequest puts those ids in, and makes the page's own calls safe behind a proxy
// that decodes paths. It asks for a page where it could have a stream, which would never be
// shown. The page's script has the address of openapi.yaml in url.
const prepareRequest = `function (request) {
	for (const [name, id] of Object.entries(window.lastIDs ?? {})) {
		request.url = request.url.replaceAll(name, encodeURIComponent(id));
		request.body &&= request.body.replaceAll(JSON.stringify(name), () => JSON.stringify(id));
	}
	const path = new URL(request.url).pathname.slice(new URL('.', url).pathname.length - 1);
	if (path.startsWith('/v1/')) request.headers['Runctl-Path'] = path;
	if (request.headers.accept === 'text/event-stream') request.headers.accept = 'application/json';
	return request;
}`

// plugins take the button from the operations that the page cannot show, such as streams.
// Their descriptions give a curl line.
const plugins = `[SwaggerUIBundle.plugins.DownloadUrl, () => ({ statePlugins: { spec: { wrapSelectors: {
	allowTryItOutFor: (_, { specSelectors }) => (_, path, method) =>
		specSelectors.specJson().getIn(['paths', path, method, 'x-try-it-out'], true),
} } } })]`

// docsHandler serves Swagger UI. Every link is relative, since a proxy may
// serve it under a sub-path that the server never sees.
func docsHandler() http.HandlerFunc {
	page := func(assets string) http.Handler {
		return v5emb.NewHandlerWithConfig(swgui.Config{
			Title: "runctl API", SwaggerJSON: "../openapi.yaml", BasePath: assets, InternalBasePath: "/docs/",
			SettingsUI: map[string]string{
				"requestInterceptor":  prepareRequest,
				"responseInterceptor": rememberIDs,
				"plugins":             plugins,
				"showExtensions":      "false",
			},
		})
	}
	withSlash, withoutSlash := page("./"), page("docs/")
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/") {
			withSlash.ServeHTTP(w, r)
		} else {
			withoutSlash.ServeHTTP(w, r)
		}
	}
}

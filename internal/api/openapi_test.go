package api

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/runctl/runctl"
	"github.com/runctl/runctl/internal/run"
)

func document(t *testing.T) *openapi3.T {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData(runctl.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// sameSet fails the test for each item that only one side has.
func sameSet(t *testing.T, served, documented []string) {
	t.Helper()
	for _, item := range served {
		if !slices.Contains(documented, item) {
			t.Errorf("%s is not in openapi.yaml", item)
		}
	}
	for _, item := range documented {
		if !slices.Contains(served, item) {
			t.Errorf("%s is only in openapi.yaml", item)
		}
	}
}

func enumOf(schema *openapi3.SchemaRef) []string {
	return viewAll(schema.Value.Enum, func(value any) string { return fmt.Sprint(value) })
}

func TestDocumentIsValid(t *testing.T) {
	t.Parallel()
	doc := document(t)
	if err := doc.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	for name, schema := range doc.Components.Schemas {
		open := schema.Value.AdditionalProperties.Has
		if len(schema.Value.Properties) > 0 && (open == nil || *open || len(schema.Value.Required) == 0) {
			t.Errorf("%s needs required and additionalProperties: false, or a wrong reply would pass", name)
		}
	}
}

func TestDocumentHasEveryRoute(t *testing.T) {
	t.Parallel()
	var served, documented []string
	a := New(Config{Metrics: prometheus.NewRegistry(), MetricsHandler: http.NotFoundHandler()})
	err := chi.Walk(a.router, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if route != "/docs/*" && !strings.HasPrefix(route, "/js/") { // the parts of a page or a script
			served = append(served, method+" "+route)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for path, item := range document(t).Paths.Map() {
		for method := range item.Operations() {
			documented = append(documented, method+" "+path)
		}
	}
	sameSet(t, served, documented)
}

func TestDocumentHasEveryErrorCode(t *testing.T) {
	t.Parallel()
	schema := document(t).Components.Schemas["Problem"].Value.Properties["code"]
	unknown := problemOf(os.ErrClosed)
	var codes []string
	for _, r := range append(slices.Clone(refusals), refuses(unknown.Status, unknown.Code)) {
		codes = append(codes, r.code)
		row := fmt.Sprintf("| %d | `%s` |", r.status, r.code)
		if !strings.Contains(schema.Value.Description, row) {
			t.Errorf("openapi.yaml lacks the row %s", row)
		}
	}
	sameSet(t, codes, enumOf(schema))
}

func TestDocumentHasEveryStatus(t *testing.T) {
	t.Parallel()
	statuses := viewAll(run.Statuses(), func(s run.Status) string { return string(s) })
	sameSet(t, statuses, enumOf(document(t).Components.Schemas["RunStatus"]))
}

package servertest

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/runctl/runctl"
)

var contract = sync.OnceValues(func() (routers.Router, error) {
	doc, err := openapi3.NewLoader().LoadFromData(runctl.OpenAPI)
	if err != nil {
		return nil, err
	}
	openapi3filter.RegisterBodyDecoder("text/event-stream", openapi3filter.PlainBodyDecoder)
	doc.Servers = nil // match any host
	return gorillamux.NewRouter(doc)
})

// checkContract checks a reply against openapi.yaml. A request that matches no
// route there passes: another test sees to it that none is missing.
func checkContract(req *http.Request, reply *Reply) error {
	router, err := contract()
	if err != nil {
		return fmt.Errorf("load openapi.yaml: %w", err)
	}
	route, params, _ := router.FindRoute(req)
	if route == nil {
		return nil
	}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route},
		Status:                 reply.Status, Header: reply.Header,
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}
	if err := openapi3filter.ValidateResponse(context.Background(), input.SetBodyBytes(reply.Body)); err != nil {
		return fmt.Errorf("the reply %d %.300s breaks openapi.yaml: %w", reply.Status, reply.Body, err)
	}
	return nil
}

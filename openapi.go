// Package runctl holds the OpenAPI document, which the service serves and its
// tests check replies against. The program is cmd/runctl-server.
package runctl

import _ "embed"

// OpenAPI is openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte

// Package web holds runctl.js, the browser client that the server serves.
package web

import _ "embed"

// Client is runctl.js.
//
//go:embed runctl.js
var Client []byte

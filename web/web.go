// Package web holds the scripts that the server serves to browsers: runctl.js, the client,
// and runctl-chat.js, the chat element. Their modules are under js/.
package web

import "embed"

// Scripts has each script at the path where it is served.
//
//go:embed *.js js
var Scripts embed.FS

package layout

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// A Replay is the first reply to a call that may be repeated.
type Replay struct {
	// Key is a hash that names the call within its scope.
	Key string `json:"key"`
	// Request is a hash of what the call asked.
	Request string         `json:"request"`
	Result  jsontext.Value `json:"result"`
	Until   time.Time      `json:"until"`
}

// ReplayKind is that of the row which holds a [Replay].
const ReplayKind record.Kind = "replay"

// ReplayRow names the row of a replay.
func (s Scope) ReplayRow(key string) store.Key {
	return ReplayKind.Key(s.Table(), record.Hash(s.Workspace, key))
}

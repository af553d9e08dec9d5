package chat

import (
	"time"

	"github.com/runctl/runctl/internal/queue"
)

// KeepReplaysUntil keeps the session from expiring before that time.
func (s *State) KeepReplaysUntil(until time.Time) {
	if until.After(s.ReplaysExpireAt) {
		s.ReplaysExpireAt = until
	}
}

// IdleSince reports whether nothing is under way, and nothing has changed since cutoff.
func (s *State) IdleSince(cutoff time.Time) bool {
	return len(s.Active) == 0 && !s.Claim.Open() && s.ChangedAt.Before(cutoff)
}

// Expire drops the waiting messages of a session that is idle, and then its
// state, unless a replay still needs that.
func (c *Change) Expire(waiting []queue.Message) {
	if len(waiting) > 0 {
		c.leaveQueue(waiting...)
		c.record(MessagesExpired{waiting})
	}
	if c.Now.After(c.ReplaysExpireAt) {
		c.record(SessionExpired{})
	}
}

// Erase removes the owner's runs, events, messages and replays. The ids of the
// runs stay reserved.
func (c *Change) Erase() {
	c.record(SessionErased{Runs: len(c.Active), Messages: c.Waiting.Count + c.Held().Count + len(c.Failed)})
}

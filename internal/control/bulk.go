package control

import (
	"context"
	"errors"

	"github.com/runctl/runctl/internal/layout"
)

// maxBulkBytes bounds the messages and events that are being fetched at once.
const maxBulkBytes = 16 << 20

var errNoRoom = errors.New("no room to fetch in")

// A bulkRead is a call that fetches many messages or events. It waits its turn
// for room to fetch them in, and gives that back only once the caller has
// accounted for what it keeps, so that they are never in memory uncounted.
type bulkRead struct {
	s            *Service
	c            Caller
	room, wanted int64
	// kept is how many bytes the step leaves for the reply.
	kept int
}

// read is an [access] whose step may call reserve.
func (b *bulkRead) read(ctx context.Context, t layout.Target, do step) error {
	defer b.release()
	for {
		b.kept = 0
		switch err := b.s.read(ctx, t, do); {
		case err == nil:
			return b.c.hold(b.kept)
		case !errors.Is(err, errNoRoom):
			return err
		}
		b.release()
		if err := b.s.bulk.Acquire(ctx, b.wanted); err != nil {
			return err
		}
		b.room = b.wanted
	}
}

// reserve makes room for up to n bytes. A step must not block, so if there is
// none it fails, and read runs it again when there is.
func (b *bulkRead) reserve(n int) error {
	if b.wanted = min(int64(n), maxBulkBytes); b.wanted > b.room {
		if !b.s.bulk.TryAcquire(b.wanted - b.room) {
			return errNoRoom
		}
		b.room = b.wanted
	}
	return nil
}

func (b *bulkRead) release() {
	if b.room > 0 {
		b.s.bulk.Release(b.room)
		b.room = 0
	}
}

func (c Caller) hold(n int) error {
	if c.Hold == nil || n == 0 {
		return nil
	}
	return c.Hold(n)
}

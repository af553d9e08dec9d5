package eventlog

import "github.com/runctl/runctl/internal/store"

// maxPreloaded bounds the chunks that [Preload] fetches, and also the events that have their own rows.
const maxPreloaded = 256

// Preload fetches the rows of some logs in two round trips, ahead of their being read in that
// order. What is past its bound is left for [Log.Read] to fetch.
func Preload(tx *store.Tx, logs []Log) error {
	var chunks []store.Key
	for i, l := range logs {
		keys := l.chunkKeys()
		if len(chunks)+len(keys) > maxPreloaded {
			logs = logs[:i]
			break
		}
		chunks = append(chunks, keys...)
	}
	if err := tx.Load(chunks...); err != nil {
		return err
	}
	var events []store.Key
	for _, l := range logs {
		entries, err := l.entries(0, l.Length)
		if err != nil {
			return err
		}
		for position, e := range entries {
			if len(events) == maxPreloaded {
				return tx.Load(events...)
			}
			if e.InRow {
				events = append(events, l.key(EventKind, position))
			}
		}
	}
	return tx.Load(events...)
}

// chunkKeys names the chunks that are rows, and stops once they are too many to preload.
func (l Log) chunkKeys() (keys []store.Key) {
	for n := l.Unchunked / chunkLength; l.start(n) < l.Length && !l.isOpen(n) && len(keys) <= maxPreloaded; n++ {
		keys = append(keys, l.key(ChunkKind, n))
	}
	return keys
}

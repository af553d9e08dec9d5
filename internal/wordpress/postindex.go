package wordpress

import (
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// indexSize is how many session ids are remembered, over all sites. Each takes
// about 150 bytes.
const indexSize = 150_000

// A catch-up reads catchUpStep meta ids at a time, for at most catchUpTime.
const (
	catchUpStep = 50_000
	catchUpTime = 1500 * time.Millisecond
)

const (
	// recentRows is how many of the latest meta ids are searched before all are.
	recentRows = 1000
	// A scan reads scanStep meta ids at a time, or more if that would take over maxScanSteps.
	scanStep, maxScanSteps = 25_000, 100
)

// A postIndex remembers which posts have carried each session id. It is only a
// hint: an entry may be stale, missing, or shared by ids whose hashes collide.
type postIndex struct {
	install *Install
	seed    maphash.Seed
	entries *lru.Cache[uint64, []int64]

	mu   sync.Mutex     // held while entries grow
	seen map[Site]int64 // the meta id up to which each site has been read
}

func newPostIndex(w *Install) *postIndex {
	entries, _ := lru.New[uint64, []int64](indexSize) // fails only for a size below 1
	return &postIndex{install: w, seed: maphash.MakeSeed(), entries: entries, seen: map[Site]int64{}}
}

func (x *postIndex) hash(site Site, id string) uint64 {
	return maphash.String(x.seed, strings.ToLower(id)) + uint64(site.ID)
}

// posts returns the posts to look at for ids, in order.
func (x *postIndex) posts(site Site, ids ...string) (posts []int64) {
	for _, id := range ids {
		known, _ := x.entries.Get(x.hash(site, id))
		posts = append(posts, known...)
	}
	slices.Sort(posts)
	return slices.Compact(posts)
}

// catchUp reads the session ids that were written since it last looked, from the
// meta id latest down. The first time that is the whole site, so it stops when
// the index is full or its time is up, and leaves older ones to search.
func (x *postIndex) catchUp(ctx context.Context, site Site, latest int64) error {
	from := x.latest(site)
	began, loaded := time.Now(), 0
	for to := latest; to > from && loaded < indexSize && time.Since(began) < catchUpTime; to -= catchUpStep {
		n, err := x.load(ctx, site, "CAST(meta_key AS BINARY)=? AND meta_id>? AND meta_id<=?", metaSessionID, max(from, to-catchUpStep), to)
		loaded += n
		if err != nil {
			return err
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.seen[site] = max(x.seen[site], latest)
	return nil
}

// searchRecent looks for ids in a site's latest meta rows. It finds a new session
// that committed after a later one, and that catchUp has therefore passed.
func (x *postIndex) searchRecent(ctx context.Context, site Site, ids []string) (struct{}, error) {
	latest := x.latest(site)
	return struct{}{}, x.searchRange(ctx, site, ids, latest-recentRows, latest)
}

// search scans all of a site's sessions for ids. It finds those that were evicted
// or edited in place. It takes short steps, and between them other reads can have
// its connection, which may be the only one.
func (x *postIndex) search(ctx context.Context, site Site, ids []string) (struct{}, error) {
	latest := x.latest(site)
	step := max(scanStep, latest/maxScanSteps)
	for to := latest; to > 0; to -= step {
		if err := x.searchRange(ctx, site, ids, to-step, to); err != nil {
			return struct{}{}, err
		}
	}
	return struct{}{}, nil
}

func (x *postIndex) searchRange(ctx context.Context, site Site, ids []string, after, to int64) error {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	_, err := x.load(ctx, site, "meta_key=? AND meta_id>? AND meta_id<=? AND "+x.install.store.UTF8("meta_value")+" IN (?)",
		metaSessionID, max(after, 0), to, asBytes(ids))
	return err
}

// latest returns the highest meta id that a read of the site has seen.
func (x *postIndex) latest(site Site) int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.seen[site]
}

func (x *postIndex) load(ctx context.Context, site Site, condition string, args ...any) (int, error) {
	var rows []struct {
		Post    int64
		Session string
	}
	err := x.install.selectIn(ctx, &rows, "SELECT post_id AS post, COALESCE("+x.install.store.UTF8("LEFT(meta_value,256)")+",'') AS session FROM `"+
		site.table("postmeta")+"` WHERE "+condition, args...)
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, row := range rows {
		hash := x.hash(site, row.Session)
		if known, _ := x.entries.Peek(hash); !slices.Contains(known, row.Post) {
			x.entries.Add(hash, append(slices.Clip(known), row.Post))
		}
	}
	return len(rows), err
}

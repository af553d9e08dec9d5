package wordpress

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/batch"
	"github.com/runctl/runctl/internal/phpserial"
)

const (
	sessionPostType = "agents_api_session"

	metaSessionID     = "_agents_api_session_id"
	metaWorkspaceType = "_agents_api_workspace_type"
	metaWorkspaceID   = "_agents_api_workspace_id"
	metaOwnerType     = "_agents_api_owner_type"
	metaOwnerKey      = "_agents_api_owner_key"
)

// Searches for ids that are not where they should be take one part in so many of
// the time. Together with the reads around them, that is under a tenth of a core.
const (
	scanOneIn   = 12
	recentOneIn = 100
	// throttleBurst lets an occasional search start at once.
	throttleBurst = 500 * time.Millisecond

	// One scan serves all who wait, and they outwait the pause before it.
	maxScanKeys = 4096
	scanTimeout = 15 * time.Second
)

// ErrNeedsScan is [Posts.Find]'s answer, under [WithoutScan], for an id that only a scan could find.
var ErrNeedsScan = errors.New("the session is not where it should be, and only a scan can tell whether it exists")

type withoutScanKey struct{}

// WithoutScan returns a context under which [Posts.Find] waits for no search, and fails
// with [ErrNeedsScan] instead.
func WithoutScan(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutScanKey{}, true)
}

// A Post is the meta of a session post that names the conversation's owner.
// What is missing is empty.
type Post struct {
	WorkspaceType, WorkspaceID string
	OwnerType, OwnerKey        string
}

// Posts reads agents-api's session posts.
//
// Post meta has no index on its values, so Posts remembers where to look, and
// reads the answer from there on every call. Only an id that is not where it
// should be costs a scan, and scans queue apart from everything else. They are
// throttled, so a caller may wait for one, but is never answered without it.
type Posts struct {
	install       *Install
	index         *postIndex
	reads         *batch.Group[Site, string, map[int64]*sessionPost]
	recent, scans *batch.Group[Site, string, struct{}]
}

// A sessionPost is a post of the sessions' type.
type sessionPost struct {
	id   int64
	date string
	// trashed is also set for an auto-draft. Neither counts as a session.
	trashed    bool
	sessionIDs []string
	meta       map[string]postMeta
}

type postMeta struct {
	id    int64
	value string
}

// Posts returns a reader of session posts.
func (w *Install) Posts() *Posts {
	p := &Posts{install: w, index: newPostIndex(w)}
	p.reads = batch.New(1, p.read)
	p.recent = batch.New(1, p.index.searchRecent)
	p.scans = batch.New(1, p.index.search)
	p.recent.Throttle = batch.NewThrottle(recentOneIn, throttleBurst)
	p.scans.Throttle = batch.NewThrottle(scanOneIn, throttleBurst)
	p.scans.MaxKeys, p.scans.Timeout = maxScanKeys, scanTimeout
	return p
}

// Find returns the site's session whose id is exactly id, or nil.
func (p *Posts) Find(ctx context.Context, site Site, id string) (*Post, error) {
	known := p.index.posts(site, id)
	post, trashed, err := p.findIndexed(ctx, site, id)
	if post != nil || trashed || err != nil {
		return post, err
	}
	if ctx.Value(withoutScanKey{}) != nil {
		return nil, ErrNeedsScan
	}
	if _, err := p.recent.Do(ctx, site, id); err != nil {
		return nil, err
	}
	if !slices.Equal(known, p.index.posts(site, id)) {
		post, trashed, err = p.findIndexed(ctx, site, id)
		if post != nil || trashed || err != nil {
			return post, err
		}
	}
	if _, err := p.scans.Do(ctx, site, id); err != nil {
		return nil, err
	}
	post, _, err = p.findIndexed(ctx, site, id)
	return post, err
}

// findIndexed looks only where the index says. trashed reports that a post with the id is in the trash.
func (p *Posts) findIndexed(ctx context.Context, site Site, id string) (found *Post, trashed bool, err error) {
	posts, err := p.reads.Do(ctx, site, id)
	if err != nil {
		return nil, false, err
	}
	// PHP takes the newest post whose id matches in any letter case. We take
	// the same one, and then insist on the exact id.
	var newest *sessionPost
	for _, postID := range p.index.posts(site, id) {
		post := posts[postID]
		if post == nil || !slices.ContainsFunc(post.sessionIDs, func(s string) bool { return strings.EqualFold(s, id) }) {
			continue
		}
		if post.trashed {
			trashed = trashed || slices.Contains(post.sessionIDs, id)
			continue
		}
		if newest == nil || post.date > newest.date || (post.date == newest.date && post.id > newest.id) {
			newest = post
		}
	}
	if newest == nil || !slices.Contains(newest.sessionIDs, id) {
		return nil, trashed, nil
	}
	return &Post{
		WorkspaceType: newest.text(metaWorkspaceType), WorkspaceID: newest.text(metaWorkspaceID),
		OwnerType: newest.text(metaOwnerType), OwnerKey: newest.text(metaOwnerKey),
	}, trashed, nil
}

// text unwraps a value that WordPress serialized because it looked serialized.
// One that is not text matches no caller.
func (p *sessionPost) text(key string) string {
	value, err := phpserial.MaybeUnmarshal(p.meta[key].value)
	if text, ok := value.(string); ok && err == nil {
		return text
	}
	return "\x00"
}

// read returns the posts that the index has for ids, after adding to it any
// sessions that were created since the last read.
func (p *Posts) read(ctx context.Context, site Site, ids []string) (map[int64]*sessionPost, error) {
	posts := make(map[int64]*sessionPost, len(ids))
	asked := p.index.posts(site, ids...)
	latest, err := p.readPosts(ctx, site, asked, posts)
	if err != nil {
		return nil, err
	}
	if err := p.index.catchUp(ctx, site, latest); err != nil {
		return nil, err
	}
	if now := p.index.posts(site, ids...); !slices.Equal(now, asked) {
		clear(posts)
		_, err = p.readPosts(ctx, site, now, posts)
	}
	return posts, err
}

// readPosts adds those of ids that have the sessions' type to posts, and returns the
// highest meta id of the site.
func (p *Posts) readPosts(ctx context.Context, site Site, ids []int64, posts map[int64]*sessionPost) (latest int64, err error) {
	postmeta := "`" + site.table("postmeta") + "`"
	highest := "(SELECT COALESCE(MAX(meta_id),0) FROM " + postmeta + ")"
	var rows []struct {
		Post, ID, Latest int64
		Date, Name       string
		Trashed          bool
		Value            sql.NullString
	}
	if len(ids) > 0 {
		// Columns inside functions keep the optimizer to the indexes on post ids.
		err = p.install.selectIn(ctx, &rows, "SELECT p.ID AS post, p.post_date AS date, p.post_status IN ('trash','auto-draft') AS trashed, m.meta_id AS id,"+
			" m.meta_key AS name, "+p.install.store.UTF8("m.meta_value")+" AS value, "+highest+" AS latest"+
			" FROM `"+site.table("posts")+"` p STRAIGHT_JOIN "+postmeta+" m ON m.post_id=p.ID"+
			" WHERE p.ID IN (?) AND CONCAT(p.post_type)='"+sessionPostType+"'"+
			" AND CAST(m.meta_key AS BINARY) IN ('"+metaSessionID+"','"+metaWorkspaceType+"','"+metaWorkspaceID+"','"+metaOwnerType+"','"+metaOwnerKey+"')", ids)
		if err != nil {
			return 0, err
		}
	}
	if len(rows) == 0 {
		var highs []int64
		if err := p.install.store.Select(ctx, &highs, "SELECT "+highest); err != nil {
			return 0, err
		}
		return highs[0], nil
	}
	for _, row := range rows {
		post := posts[row.Post]
		if post == nil {
			post = &sessionPost{id: row.Post, date: row.Date, trashed: row.Trashed, meta: make(map[string]postMeta, 4)}
			posts[row.Post] = post
		}
		if row.Name == metaSessionID {
			post.sessionIDs = append(post.sessionIDs, row.Value.String)
		} else if first, ok := post.meta[row.Name]; !ok || row.ID < first.id {
			post.meta[row.Name] = postMeta{id: row.ID, value: row.Value.String}
		}
	}
	return rows[0].Latest, nil
}

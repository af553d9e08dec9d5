package wordpress_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/wordpress"
)

type network struct {
	*wordpress.Install
	*testdb.DB
	proxy *storetest.Proxy
	store *store.Store
}

// openNetwork loads the multisite dump, and changes it by the statements.
func openNetwork(t *testing.T, statements ...string) network {
	t.Helper()
	return openNetworkWith(t, 0, statements...)
}

// openNetworkWith is openNetwork with so many connections, half of them for reads.
func openNetworkWith(t *testing.T, connections int, statements ...string) network {
	t.Helper()
	t.Parallel()
	db := testdb.New(t)
	db.Load(t, "multisite.sql")
	for _, statement := range statements {
		db.MustExec(statement)
	}
	proxy := storetest.NewProxy(t, db.Config)
	st, err := store.Open(t.Context(), store.Options{MySQL: proxy.Config, Connections: connections, LockWait: time.Minute, LockTTL: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	install, err := wordpress.Open(t.Context(), st, wordpress.Config{Prefix: "wp_"})
	if err != nil {
		t.Fatal(err)
	}
	return network{install, db, proxy, st}
}

// addPost makes a session post on the main site. Its meta ids begin at ten times its id.
func (n network) addPost(post int, date, session, owner string) {
	n.MustExec("INSERT INTO wp_posts (ID,post_date,post_date_gmt,post_modified,post_modified_gmt,post_type,"+
		"post_content,post_title,post_excerpt,to_ping,pinged,post_content_filtered)"+
		" VALUES (?,?,NOW(),NOW(),NOW(),'agents_api_session','','','','','','')", post, date)
	n.MustExec("INSERT INTO wp_postmeta VALUES (?,?,'_agents_api_session_id',?), (?,?,'_agents_api_owner_key',?)",
		10*post, post, session, 10*post+1, post, owner)
}

func TestMainSiteNeedNotBeTheFirst(t *testing.T) {
	n := openNetwork(t, "DELETE FROM wp_sitemeta WHERE meta_key='main_site'", "UPDATE wp_site SET path='/two/'")
	one, err := n.Site(t.Context(), 1)
	if err != nil || n.Main().ID != 2 || one.Options().Name != "wp_options" || one.Main().Options().Name != "wp_2_options" {
		t.Errorf("the main site is %+v, and site 1 is %+v, %v", n.Main(), one, err)
	}
	if _, err := n.Site(t.Context(), 3); !errors.Is(err, wordpress.ErrNoSite) {
		t.Errorf("an unknown site gave %v", err)
	}
}

func TestPostsAreFoundAsTheyAreNow(t *testing.T) {
	n := openNetwork(t)
	posts := n.Posts()
	owns := func(session, want string) {
		t.Helper()
		got := "nobody"
		post, err := posts.Find(t.Context(), n.Main(), session)
		if post != nil {
			got = post.OwnerKey
		}
		if got != want || err != nil {
			t.Errorf("%s belongs to %s, %v; want %s", session, got, err, want)
		}
	}
	owns("s", "nobody")
	n.addPost(100, "2026-01-02", "s", "first")
	owns("s", "first")
	n.addPost(101, "2026-01-01", "s", "older")
	owns("s", "first")
	n.addPost(102, "2026-01-03", "s", "newer")
	owns("s", "newer")
	n.MustExec("UPDATE wp_posts SET post_status='trash' WHERE ID=102")
	owns("s", "first")

	n.MustExec("UPDATE wp_postmeta SET meta_value='edited' WHERE meta_id=1000")
	owns("s", "older")
	owns("edited", "first")

	n.addPost(90, "2026-01-01", "late", "committed out of order")
	owns("late", "committed out of order")

	// PHP would take the newer post for either spelling.
	n.addPost(103, "2026-01-04", "S", "capital")
	owns("s", "nobody")
	owns("S", "capital")
}

func TestScansForUnknownIDsHoldUpNoKnownOne(t *testing.T) {
	n := openNetwork(t)
	n.addPost(100, "2026-01-01", "known", "2")
	posts := n.Posts()
	scanning, resume := make(chan struct{}, 1), make(chan struct{})
	n.proxy.Intercept(func(statement string) storetest.Fate {
		if strings.Contains(statement, "unknown-") {
			select {
			case scanning <- struct{}{}:
			default:
			}
			<-resume
		}
		return storetest.Deliver
	})
	const lookups = 40 // more than the pool has connections
	done := make(chan struct{})
	for i := range lookups {
		go func() {
			if post, _ := posts.Find(t.Context(), n.Main(), fmt.Sprint("unknown-", i)); post != nil {
				t.Errorf("found %+v", post)
			}
			done <- struct{}{}
		}()
	}
	<-scanning
	if post, err := posts.Find(t.Context(), n.Main(), "known"); post == nil {
		t.Errorf("the known session was not found: %v", err)
	}
	close(resume)
	for range lookups {
		<-done
	}
}

func TestIDThatTheCharsetCannotHoldIsUnknown(t *testing.T) {
	n := openNetwork(t, "DELETE FROM wp_datamachine_chat_sessions", "DELETE FROM wp_postmeta",
		"ALTER TABLE wp_datamachine_chat_sessions CONVERT TO CHARACTER SET utf8mb3", "ALTER TABLE wp_postmeta CONVERT TO CHARACTER SET utf8mb3",
		"INSERT INTO wp_datamachine_chat_sessions (session_id,workspace_type,workspace_id,user_id,owner_key_hash,messages) VALUES ('é','site','1',2,'','')")
	n.addPost(100, "2026-01-01", "é", "2")
	chats, posts := n.Chats(), n.Posts()
	for id, exists := range map[string]bool{"é": true, "e": false, "É": false, "🚀": false} {
		if chat, err := chats.Find(t.Context(), id); (chat != nil) != exists || err != nil {
			t.Errorf("chat %s: got %v, %v", id, chat, err)
		}
		if post, err := posts.Find(t.Context(), n.Main(), id); (post != nil) != exists || err != nil {
			t.Errorf("post %s: got %v, %v", id, post, err)
		}
	}
}

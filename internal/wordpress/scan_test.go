package wordpress_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/wordpress"
)

// searches counts the statements that search post meta for an id.
func (n network) searches(id string) *atomic.Int64 {
	count := new(atomic.Int64)
	n.proxy.Intercept(func(statement string) storetest.Fate {
		if strings.Contains(statement, id) {
			count.Add(1)
		}
		return storetest.Deliver
	})
	return count
}

func TestSessionThatAppearsNeedsNoScan(t *testing.T) {
	n := openNetwork(t)
	n.addPost(10_000, "2026-01-01", "wanted-restored", "2")
	n.MustExec("UPDATE wp_posts SET post_status='trash' WHERE ID=10000")
	posts := n.Posts()
	if post, err := posts.Find(t.Context(), n.Main(), "wanted-restored"); post != nil || err != nil {
		t.Fatalf("the trashed session gave %+v, %v", post, err)
	}
	n.MustExec("UPDATE wp_posts SET post_status='publish' WHERE ID=10000")
	n.addPost(10_001, "2026-01-01", "wanted-new", "2")
	n.addPost(9_950, "2026-01-01", "wanted-late", "2")
	for id, want := range map[string]int64{"wanted-restored": 0, "wanted-new": 0, "wanted-late": 1} {
		searches := n.searches(id)
		if post, err := posts.Find(t.Context(), n.Main(), id); post == nil || searches.Load() != want {
			t.Errorf("%s gave %+v, %v after %d searches; want %d", id, post, err, searches.Load(), want)
		}
	}
}

func TestScanGivesUpTheOnlyConnectionBetweenSteps(t *testing.T) {
	n := openNetworkWith(t, 2)
	n.addPost(100, "2026-01-01", "s", "2")
	n.addPost(10_000, "2026-01-01", "latest", "2")
	posts := n.Posts()
	if post, err := posts.Find(t.Context(), n.Main(), "s"); post == nil {
		t.Fatal(err)
	}
	n.MustExec("UPDATE wp_postmeta SET meta_value='edited' WHERE meta_id=1000")
	searches := n.searches("edited")
	// The latest rows, and then 100,001 meta ids in five steps.
	if post, err := posts.Find(t.Context(), n.Main(), "edited"); post == nil || searches.Load() != 6 {
		t.Errorf("got %+v, %v after %d statements; want 6", post, err, searches.Load())
	}
}

func TestScansOfTwoSitesLeaveOneOfTwoConnections(t *testing.T) {
	n := openNetworkWith(t, 4)
	n.addPost(10_000, "2026-01-01", "known", "2")
	n.MustExec("INSERT INTO wp_2_postmeta VALUES (100001,1,'other','')")
	two, err := n.Site(t.Context(), 2)
	if err != nil {
		t.Fatal(err)
	}
	posts := n.Posts()
	lastStep := regexp.MustCompile(`meta_id>0 .*unknown`)
	var scans atomic.Int64
	scanning, resume, done := make(chan struct{}, 2), make(chan struct{}), make(chan struct{})
	secondAsked := make(chan struct{}, 10)
	n.proxy.Intercept(func(statement string) storetest.Fate {
		if lastStep.MatchString(statement) {
			scans.Add(1)
			scanning <- struct{}{}
			<-resume
		} else if strings.Contains(statement, "unknown-2") {
			secondAsked <- struct{}{}
		}
		return storetest.Deliver
	})
	go func() { _, _ = posts.Find(context.Background(), n.Main(), "unknown-1"); done <- struct{}{} }()
	<-scanning
	go func() { _, _ = posts.Find(context.Background(), two, "unknown-2"); done <- struct{}{} }()
	<-secondAsked
	for range 20 {
		if post, err := posts.Find(t.Context(), n.Main(), "known"); post == nil || scans.Load() != 1 {
			t.Errorf("got %+v, %v beside %d scans", post, err, scans.Load())
			break
		}
	}
	close(resume)
	<-done
	<-done
}

func TestNonASCIIChatIDIsFoundByTheKey(t *testing.T) {
	for _, charset := range []string{"utf8mb4", "utf8mb3", "latin1"} {
		t.Run(charset, func(t *testing.T) {
			const insert = "INSERT INTO wp_datamachine_chat_sessions (session_id,workspace_type,workspace_id,user_id,owner_key_hash,messages) VALUES "
			n := openNetworkWith(t, 2, "DELETE FROM wp_datamachine_chat_sessions", "ALTER TABLE wp_datamachine_chat_sessions CONVERT TO CHARACTER SET "+charset,
				insert+strings.Repeat("(UUID(),'site','1',2,'',''),", 1000)+"('é','site','1',2,'','')")
			chats, before := n.Chats(), n.rowsScanned(t)
			for id, exists := range map[string]bool{"é": true, "É": false, "🚀": false} {
				if chat, err := chats.Find(t.Context(), id); (chat != nil) != exists || err != nil {
					t.Errorf("%s: got %v, %v", id, chat, err)
				}
			}
			if scanned := n.rowsScanned(t) - before; scanned > 100 {
				t.Errorf("three lookups scanned %d rows", scanned)
			}
		})
	}
}

// rowsScanned counts the rows that the store's only read connection has scanned.
func (n network) rowsScanned(t *testing.T) (rows int) {
	t.Helper()
	var status []struct {
		Name  string `db:"Variable_name"`
		Value int    `db:"Value"`
	}
	if err := n.store.Select(t.Context(), &status, "SHOW SESSION STATUS WHERE Variable_name IN ('Handler_read_next','Handler_read_rnd_next')"); err != nil {
		t.Fatal(err)
	}
	for _, s := range status {
		rows += s.Value
	}
	return rows
}

func TestKnownPostInTheTrashNeedsNoScan(t *testing.T) {
	n := openNetwork(t)
	n.addPost(100, "2026-01-01", "wanted-trashed", "2")
	n.MustExec("UPDATE wp_posts SET post_status='trash' WHERE ID=100")
	searches := n.searches("wanted-trashed")
	post, err := n.Posts().Find(t.Context(), n.Main(), "wanted-trashed")
	if post != nil || err != nil || searches.Load() != 0 {
		t.Errorf("got %+v, %v after %d searches", post, err, searches.Load())
	}
}

func TestWithoutScanRefusesOnlyWhatNeedsOne(t *testing.T) {
	n := openNetwork(t)
	n.addPost(100, "2026-01-01", "wanted-live", "2")
	searches := n.searches("wanted-")
	posts, ctx := n.Posts(), wordpress.WithoutScan(t.Context())
	if post, err := posts.Find(ctx, n.Main(), "wanted-live"); post == nil {
		t.Errorf("the live session gave %v", err)
	}
	if _, err := posts.Find(ctx, n.Main(), "wanted-unknown"); !errors.Is(err, wordpress.ErrNeedsScan) || searches.Load() != 0 {
		t.Errorf("the unknown session gave %v after %d searches", err, searches.Load())
	}
}

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testwait"
)

func TestPsPrintsBeforeALongListingEnds(t *testing.T) {
	t.Parallel()
	const pageSize, pages = 100, 10
	printed := make(chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var sessions []fields
		var cursor string
		switch r.FormValue("state") {
		case "active":
			sessions = []fields{{"session_id": "at-work"}}
		case "ready":
			page, _ := strconv.Atoi(r.FormValue("cursor"))
			for i := range pageSize {
				sessions = append(sessions, fields{"session_id": fmt.Sprint("ready-", page*pageSize+i)})
			}
			if page < pages-1 {
				cursor = strconv.Itoa(page + 1)
			}
			if page == tableRows/pageSize {
				if _, ok := testwait.Receive(printed); !ok {
					t.Error("ps reads on, and has not printed the session that is at work")
				}
			}
		}
		json.NewEncoder(w).Encode(fields{"sessions": sessions, "cursor": cursor})
	}))
	defer server.Close()

	cmd := operator{t: t, url: server.URL}.command("bash", "-c", "runctl ps")
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ready := 0
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "at-work") {
			printed <- struct{}{}
		}
		if strings.HasPrefix(lines.Text(), "ready-") {
			ready++
		}
	}
	if err := cmd.Wait(); err != nil || ready != pages*pageSize {
		t.Errorf("ps printed %d ready sessions, and ended with %v", ready, err)
	}
}

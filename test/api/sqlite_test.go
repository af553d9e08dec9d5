package api_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestErasedTextIsInNoSQLiteFile(t *testing.T) {
	t.Parallel()
	const secret = "forget-me"
	c := newChat(t, SQLite(t))
	holding := func(text string) (names []string) {
		files, _ := filepath.Glob(c.env.Config.Database.DB + "*")
		for _, file := range files {
			if data, err := os.ReadFile(file); err != nil || bytes.Contains(data, []byte(text)) {
				names = append(names, fmt.Sprint(filepath.Base(file), " ", err))
			}
		}
		return names
	}
	c.open(secret)
	c.a.Post("/v1/runs", Obj{"session_id": secret, "run_id": "r", "claim_token": "t", "metadata": Obj{"note": secret}}).Want(201)
	c.start("s", "kept")
	for i := range 50 {
		text := strings.Repeat(secret, 1+i*i) // up to several pages
		c.emit("r", text)
		c.a.With("Idempotency-Key", fmt.Sprint(i)).Post("/v1/sessions/"+secret+"/messages", Obj{"message": text}).Want(202)
		c.send("s", "keep-me")
	}
	c.a.With("Idempotency-Key", "k").Post("/v1/sessions/"+secret+"/claim", Obj{"limit": 5, "ack_seconds": 60}).Want(200)

	c.a.Delete("/v1/sessions/" + secret).Want(204)
	c.sweep(t)
	if files := holding(secret); files != nil {
		t.Errorf("the text is still in %v", files)
	}
	if holding("keep-me") == nil {
		t.Error("the search finds no text at all")
	}
}

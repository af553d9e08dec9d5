package storage_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestErasedTextIsInNoSQLiteFile(t *testing.T) {
	t.Parallel()
	const secret = "forget-me"
	c := NewChat(t, SQLite(t))
	holding := func(text string) (names []string) {
		files, _ := filepath.Glob(c.Env.Config.Database.DB + "*")
		for _, file := range files {
			if data, err := os.ReadFile(file); err != nil || bytes.Contains(data, []byte(text)) {
				names = append(names, fmt.Sprint(filepath.Base(file), " ", err))
			}
		}
		return names
	}
	c.Open(secret)
	c.A.Post("/v1/runs", Obj{"session_id": secret, "run_id": "r", "claim_token": "t", "metadata": Obj{"note": secret}}).Want(201)
	c.Start("s", "kept")
	for i := range 50 {
		text := strings.Repeat(secret, 1+i*i) // up to several pages
		c.Emit("r", text)
		c.A.With("Idempotency-Key", fmt.Sprint(i)).Post("/v1/sessions/"+secret+"/messages", Obj{"message": text}).Want(202)
		c.Send("s", "keep-me")
	}
	c.A.With("Idempotency-Key", "k").Post("/v1/sessions/"+secret+"/claim", Obj{"limit": 5, "ack_seconds": 60}).Want(200)

	c.A.Delete("/v1/sessions/" + secret).Want(204)
	c.Sweep(t)
	if files := holding(secret); files != nil {
		t.Errorf("the text is still in %v", files)
	}
	if holding("keep-me") == nil {
		t.Error("the search finds no text at all")
	}
}

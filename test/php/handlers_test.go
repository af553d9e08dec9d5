package php_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// manualScript writes PHP that has the client and the functions that the manual leaves to its reader.
func manualScript(t *testing.T, name string, code ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	shop := filepath.Join(testdb.Root(), "test/php/manual/shop.php")
	writeFile(t, path, fmt.Sprintf("<?php declare(strict_types=1); require %q;\n%s", shop, strings.Join(code, "\n")))
	return path
}

// manualBlocks returns a page's PHP, and fails if the page has a block that the caller does not expect.
func manualBlocks(t *testing.T, page string, count int) []string {
	t.Helper()
	needPHP(t, "curl")
	blocks := codeBlocks(t, page, "php")
	if len(blocks) != count {
		t.Fatalf("%s has %d blocks of PHP, and %d are tested", page, len(blocks), count)
	}
	return blocks
}

func TestTheManualsHandlerIsUnitTestedWithNoServer(t *testing.T) {
	t.Parallel()
	blocks := manualBlocks(t, "handlers.md", 5)
	test := manualScript(t, "AnswerCustomerTest.php", blocks[0], blocks[4])
	if out := run(t, nil, "phpunit", "--do-not-cache-result", "--fail-on-risky", test); !strings.Contains(out, "OK (1 test") {
		t.Error(out)
	}
}

func TestTheManualsHandlersAnswer(t *testing.T) {
	t.Parallel()
	blocks := manualBlocks(t, "handlers.md", 5)
	model := modeltest.New(t, modeltest.Say("Hello."), modeltest.Say("It is refunded."))
	server := proc.Start(t, "--model-origin", model.Origin)
	const provider = "https://api.openai.com/v1/chat/completions"
	if strings.Count(blocks[0], "://") != 1 || !strings.Contains(blocks[0], provider) {
		t.Fatal("the handler would call a model that is not the test's")
	}
	inHandler := func(block string) string {
		return "converse('hi', function (Message $message, Worker $worker): void { $url = getenv('TEST_FAULTS_URL') . '/words';\n" + block + "});"
	}
	script := manualScript(t, "handlers.php",
		strings.Replace(blocks[0], provider, model.ChatURL(), 1),
		"converse('hi', answer_customer(...)); converse('a refund', answer_customer(...));",
		inHandler(blocks[1]), inHandler(blocks[2]), inHandler(blocks[3]),
		"echo count(refunds());")

	want := "Hello.\nIt is refunded.\nYour receipt could not be sent.\nYou chose {\"approved\":true}\n" + strings.Repeat("word ", 300) + "\n1"
	if got := run(t, serverEnv(t, server), "php", script); got != want {
		t.Errorf("printed %q, want %q", got, want)
	}
	if calls := model.Requests(); len(calls) != 2 || !strings.Contains(calls[1].Body, `"Hello."`) {
		t.Errorf("the model did not get the earlier turn: %+v", calls)
	}
}

func TestTheClientsPageRuns(t *testing.T) {
	t.Parallel()
	server := proc.Start(t)
	code := strings.NewReplacer("http://127.0.0.1:8420", server.URL, "maxJobs: 1000", "maxJobs: 1").
		Replace(strings.Join(manualBlocks(t, "php.md", 4), "\n"))
	script := manualScript(t, "client.php", "$key = getenv('TEST_KEY');", code,
		"echo $chat->turns($sessionId)->items[0]->reply, ' ', $chat->getRun($sent->run->runId)->status->value;")
	const want = "hello imported You said hello. completed"
	if got := run(t, serverEnv(t, server), "php", script); got != want {
		t.Errorf("printed %q, want %q", got, want)
	}
}

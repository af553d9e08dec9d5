PKG       ?= ./...
TESTFLAGS ?=
MYSQLD    ?=

GOLANGCI := go tool -modfile='$(CURDIR)/tools/go.mod' golangci-lint
WITHDB   := go run ./internal/testdb/withdb $(if $(MYSQLD),-mysqld '$(MYSQLD)') --

.DEFAULT_GOAL := help
.PHONY: help build test lint fmt

# A target is listed when "## what it does" ends its line, here or in mk/*.mk.
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z][a-z0-9-]*:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/runctl-server and bin/runctl
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/...

# Go's test cache sees neither the database nor the programs that tests start.
test: ## Run the tests on a real database (PKG=./internal/store TESTFLAGS=-race MYSQLD=/path/to/mysqld)
	$(WITHDB) go test -count=1 $(TESTFLAGS) $(PKG)

# The linter caches findings with their paths. From a checkout that has gone, it reports those that it should exclude.
export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/golangci-lint

lint: ## Check the Go code and the direction of its imports
	$(GOLANGCI) run $(PKG)
	go run ./internal/lint $(PKG)

fmt: ## Format the Go code
	$(GOLANGCI) fmt $(PKG)

-include mk/*.mk

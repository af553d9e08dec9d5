SEED        ?= 1
SOAK_CALLS  ?= 5000000
SOAK_FAULTS ?= 500
FUZZTIME    ?= 1m

.PHONY: soak test-cluster fuzz fixtures

soak: ## Check histories under faults, for long (SOAK_CALLS, SOAK_FAULTS, SEED, MYSQLD)
	mkdir -p .cache/soak
	MYSQLD='$(MYSQLD)' go test -count=1 -v -timeout=0 -parallel=2 -artifacts -outputdir='$(CURDIR)/.cache/soak' ./test/fault \
		-run '^TestSoak$$' -seed=$(SEED) -soak.calls=$(SOAK_CALLS) -soak.faults=$(SOAK_FAULTS)

test-cluster: ## Check histories on a three-node Galera cluster (needs galera-4, rsync and haproxy)
	go test -count=1 -v -timeout=1h ./test/cluster -cluster -seed=$(SEED)

# go test fuzzes one target at a time. Its list gives a package's name after its targets.
fuzz: ## Run each fuzz target for FUZZTIME (PKG=./internal/phpserial FUZZTIME=10s)
	@list=$$(go test -list '^Fuzz' $(PKG)) || { echo "$$list"; exit 1; }; \
	echo "$$list" | awk '/^Fuzz/ { names[n++] = $$1 } /^ok/ { while (n) print $$2, names[--n] }' | \
	while read -r pkg name; do \
		echo "== $$name in $$pkg"; \
		go test "$$pkg" -run '^$$' -fuzz "^$$name\$$" -fuzztime '$(FUZZTIME)' -fuzzminimizetime 1s </dev/null || exit 1; \
	done

fixtures: ## Keep this release's data for later ones to open (VERSION=v1.2.0)
	$(WITHDB) go test -count=1 ./test/fixtures -run '^TestWrite$$' -write='$(VERSION)'

BENCHFLAGS ?=

.PHONY: bench lint-bench

bench: ## Measure runctl under WordPress, and beside MariaDB, PHP, etcd, Redis and River (BENCHFLAGS='-only throughput')
	bash .ci/apt-install mariadb-server php-cli php-fpm php-curl php-mysql nginx-light wordpress zip unzip \
		etcd-server redis-server postgresql
	cd bench && go run . $(BENCHFLAGS)

lint-bench: ## Check the benchmark's Go code, which is a module of its own
	cd bench && $(GOLANGCI) run ./...

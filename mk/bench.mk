BENCHFLAGS ?=

.PHONY: bench
bench: ## Measure runctl beside MariaDB, PHP, etcd and Redis (BENCHFLAGS='-only throughput')
	bash .ci/apt-install mariadb-server php-cli php-mysql etcd-server redis-server
	cd bench && go run . $(BENCHFLAGS)

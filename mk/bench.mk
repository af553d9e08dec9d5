BENCHFLAGS ?=

.PHONY: bench
bench: ## Measure runctl beside MariaDB, PHP, etcd, Redis and River (BENCHFLAGS='-only throughput')
	bash .ci/apt-install mariadb-server php-cli php-mysql etcd-server redis-server postgresql
	cd bench && go run . $(BENCHFLAGS)

DIST ?= dist

.PHONY: demo plugin php-package lint-php test-outages

demo: build ## Run the chat demo on http://127.0.0.1:8421
	@examples/chat/demo.sh bin/runctl-server

plugin: ## Zip the WordPress plugin, with the client inside, into dist/
	php/package.sh plugin '$(DIST)' '$(VERSION)'

php-package: ## Zip the PHP client into dist/
	php/package.sh client '$(DIST)' '$(VERSION)'

lint-php: ## Check all PHP with PHP_CodeSniffer
	phpcs --standard=php/phpcs.xml --ignore='$(CURDIR)/(vendor|node_modules|dist|\.cache)/*' .

test-outages: ## Put WordPress through dead workers, restarts and outages of a minute
	$(WITHDB) go test -count=1 -v -parallel=8 ./test/php -run 'DeadWorkers|Outages|SilentWorker' -outages

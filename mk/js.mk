NPM_BIN := node_modules/.bin
# npm writes this file last.
NPM_INSTALLED := node_modules/.package-lock.json

.PHONY: lint-js lint-api

$(NPM_INSTALLED): package-lock.json
	npm ci

lint-js: $(NPM_INSTALLED) ## Check all JavaScript with ESLint, and its types with tsc
	$(NPM_BIN)/eslint --max-warnings 0 .
	$(NPM_BIN)/tsc

lint-api: $(NPM_INSTALLED) ## Check openapi.yaml with Redocly, and compile a client made from it
	REDOCLY_TELEMETRY=off REDOCLY_SUPPRESS_UPDATE_NOTICE=true $(NPM_BIN)/redocly lint --format stylish openapi.yaml
	$(NPM_BIN)/openapi-typescript openapi.yaml --default-non-nullable=false --output .cache/openapi.d.ts
	$(NPM_BIN)/tsc --project test/openapi

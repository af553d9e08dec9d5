DIST      ?= dist
VERSION   ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo 0.0.0-dev)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

ARCHIVES := $(PLATFORMS:%=runctl-server-%.tar.gz)
SHA256   := $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: dist FORCE

dist: $(ARCHIVES:%=$(DIST)/%) plugin php-package ## Build a release into dist/ (VERSION=v1.2.3 PLATFORMS=linux-amd64)
	cd '$(DIST)' && $(SHA256) $(ARCHIVES) runctl-plugin.zip runctl-client.zip >SHA256SUMS

# Go knows what is out of date, so make always asks it.
$(DIST)/runctl-server-%.tar.gz: FORCE
	rm -rf '$(@:.tar.gz=)'
	CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) \
		go build -trimpath -ldflags '-s -w -X main.stamp=$(VERSION)' -o '$(@:.tar.gz=)/' ./cmd/...
	cp -R LICENSE *.md openapi.yaml docs deploy examples '$(@:.tar.gz=)/'
	tar -czf '$@' -C '$(DIST)' runctl-server-$*
	rm -rf '$(@:.tar.gz=)'

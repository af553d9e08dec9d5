FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH VERSION
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.stamp=$VERSION" -o out/ ./cmd/... \
    && mkdir out/data

# The base has certificate authorities, for a database or a callback over TLS, and no shell.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /src/out/runctl-server /usr/local/bin/
COPY --from=build /src/out/runctl /usr/local/bin/
COPY --from=build --chown=65532:65532 /src/out/data /data
USER 65532:65532
# By default the SQLite file and its key are in the working folder.
WORKDIR /data
VOLUME /data
ENV RUNCTL_LISTEN=:8420
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=15s CMD ["runctl-server", "healthcheck"]
ENTRYPOINT ["runctl-server"]

openapi: 3.0.3
info:
  title: runctl
  version: "1"
paths: {}

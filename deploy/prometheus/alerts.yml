# What to do about each alert is in docs/operations.md. Test with: promtool test rules alerts_test.yml
groups:
  - name: runctl
    rules:
      - alert: RunctlDown
        expr: up{job="runctl"} == 0 or absent(up{job="runctl"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot be scraped.

      - alert: RunctlStorageUnavailable
        expr: sum by (instance) (rate(runctl_refusals_total{code="storage_unavailable"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot reach its database.

      - alert: RunctlSessionStoreUnavailable
        expr: sum by (instance) (rate(runctl_refusals_total{code="session_store_unavailable"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The session source does not answer, so calls are refused.

      - alert: RunctlStateCorrupt
        expr: sum(increase(runctl_refusals_total{code="state_corrupt"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Calls are refused because a row cannot be read.

      - alert: RunctlInternalErrors
        expr: sum by (instance) (increase(runctl_refusals_total{code="internal_error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A replica has answered 500.

      - alert: RunctlOutcomeUnknown
        expr: sum(increase(runctl_refusals_total{code="outcome_unknown"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A database connection broke during a commit.

      - alert: RunctlLockTimeouts
        expr: sum(rate(runctl_refusals_total{code=~"lock_timeout|lock_lost"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls keep giving up on a mutex.

      - alert: RunctlOverloaded
        expr: sum by (instance) (rate(runctl_refusals_total{code="overloaded"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica keeps refusing calls at one of its limits.

      - alert: RunctlSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(runctl_http_request_duration_seconds_bucket{route=~"/v1/.*"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One call in a hundred takes over a second.

      - alert: RunctlRunsStalling
        expr: |
          sum(increase(runctl_runs_ended_total{status="stalled"}[30m]))
            > 3 + 0.05 * sum(increase(runctl_runs_ended_total[30m]))
        labels: {severity: warning}
        annotations:
          summary: Workers are abandoning their runs.

      - alert: RunctlMessagesExpired
        expr: sum(increase(runctl_messages_dropped_total{reason="expired"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages were deleted that nobody had claimed.

      - alert: RunctlSweepFailing
        expr: sum(increase(runctl_sweep_failures_total[1h])) > 2
        labels: {severity: warning}
        annotations:
          summary: Sweeps keep failing, so old rows are piling up.

      - alert: RunctlSweepSkipsRows
        expr: max(runctl_sweep_skipped_rows) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Sweeps keep meeting corrupt or locked rows.

      - alert: RunctlAgentsAPIRowLarge
        expr: max(runctl_agents_api_row_bytes) > 4 * 1024 * 1024
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One of agents-api's state rows has passed 4 MiB.

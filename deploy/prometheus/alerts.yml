# What to do about each alert is in docs/stuck.md. Test with: promtool test rules alerts_test.yml
groups:
  - name: runctl
    rules:
      - alert: RunctlDown
        expr: up{job="runctl"} == 0 or absent(up{job="runctl"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot be scraped.
          runbook_url: &runbook https://github.com/runctl/runctl/blob/main/docs/stuck.md#alerts

      - alert: RunctlStorageUnavailable
        expr: sum by (instance) (rate(runctl_refusals_total{code="storage_unavailable"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot reach its database.
          runbook_url: *runbook

      - alert: RunctlSessionStoreUnavailable
        expr: sum by (instance) (rate(runctl_refusals_total{code="session_store_unavailable"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The session source does not answer, so calls are refused.
          runbook_url: *runbook

      - alert: RunctlStateCorrupt
        expr: sum(increase(runctl_refusals_total{code="state_corrupt"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Calls are refused because a row cannot be read.
          runbook_url: *runbook

      - alert: RunctlInternalErrors
        expr: sum by (instance) (increase(runctl_refusals_total{code="internal_error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A replica has answered 500.
          runbook_url: *runbook

      - alert: RunctlOutcomeUnknown
        expr: sum(increase(runctl_refusals_total{code="outcome_unknown"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A database connection broke during a commit.
          runbook_url: *runbook

      - alert: RunctlLockTimeouts
        expr: sum(rate(runctl_refusals_total{code=~"lock_timeout|lock_lost"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls keep giving up on a mutex.
          runbook_url: *runbook

      - alert: RunctlOverloaded
        expr: sum by (instance) (rate(runctl_refusals_total{code="overloaded"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica keeps refusing calls at one of its limits.
          runbook_url: *runbook

      - alert: RunctlSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(runctl_http_request_duration_seconds_bucket{route=~"/v1/.*"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One call in a hundred takes over a second.
          runbook_url: *runbook

      - alert: RunctlRunsStalling
        expr: |
          sum(increase(runctl_runs_ended_total{status="stalled"}[30m]))
            > 3 + 0.05 * sum(increase(runctl_runs_ended_total[30m]))
        labels: {severity: warning}
        annotations:
          summary: Workers are abandoning their runs.
          runbook_url: *runbook

      - alert: RunctlJobsWaiting
        expr: max(runctl_jobs_oldest_ready_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: A message has waited five minutes for a worker.
          runbook_url: *runbook

      - alert: RunctlWakesFailing
        expr: sum(rate(runctl_wakes_total{result=~"ignored|refused|unanswered"}[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Wakes keep leading to no take.
          runbook_url: *runbook

      - alert: RunctlMessagesFailing
        expr: sum(increase(runctl_messages_failed_total{reason=~"failed|stalled"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages have failed, and will not be tried again.
          runbook_url: *runbook

      - alert: RunctlModelCallsFailing
        expr: |
          sum(rate(runctl_model_calls_total{result!~"completed|cancelled|interrupted"}[10m]))
            / sum(rate(runctl_model_calls_total[10m])) > 0.2
          and sum(increase(runctl_model_calls_total{result!~"completed|cancelled|interrupted"}[10m])) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of model calls fail.
          runbook_url: *runbook

      - alert: RunctlSessionsPutOff
        expr: sum(rate(runctl_sessions_put_off_total[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Takes keep postponing sessions.
          runbook_url: *runbook

      - alert: RunctlMessagesExpired
        expr: sum(increase(runctl_messages_dropped_total{reason="expired"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages were deleted that nobody had claimed.
          runbook_url: *runbook

      - alert: RunctlSweepFailing
        expr: sum(increase(runctl_sweep_failures_total[1h])) > 2
        labels: {severity: warning}
        annotations:
          summary: Sweeps keep failing, so old rows are piling up.
          runbook_url: *runbook

      - alert: RunctlSweepSkipsRows
        expr: max(runctl_sweep_skipped_rows) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Sweeps keep meeting corrupt or locked rows.
          runbook_url: *runbook

      - alert: RunctlAgentsAPIRowLarge
        expr: max(runctl_agents_api_row_bytes) > 4 * 1024 * 1024
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One of agents-api's state rows has passed 4 MiB.
          runbook_url: *runbook

# Each alert is quiet while all is well, or through a blip, and then fires.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="runctl",instance="a"}', values: 1x9 0x20}
      - {series: 'up{job="runctl",instance="b"}', values: 1x30}
    alert_rule_test:
      - {alertname: RunctlDown, eval_time: 11m}
      - alertname: RunctlDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, job: runctl, instance: a}
            exp_annotations: {summary: "A replica cannot be scraped.", runbook_url: &runbook "https://github.com/runctl/runctl/blob/main/docs/stuck.md#alerts"}

  - interval: 1m
    input_series:
      - {series: 'runctl_refusals_total{code="storage_unavailable",instance="a"}', values: 0 0 5x8 6+9x20}
    alert_rule_test:
      - {alertname: RunctlStorageUnavailable, eval_time: 5m}
      - alertname: RunctlStorageUnavailable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "A replica cannot reach its database.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_refusals_total{code="session_store_unavailable",instance="a"}', values: 0 0 5x8 6+9x20}
    alert_rule_test:
      - {alertname: RunctlSessionStoreUnavailable, eval_time: 5m}
      - alertname: RunctlSessionStoreUnavailable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "The session source does not answer, so calls are refused.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_refusals_total{code="state_corrupt"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: RunctlStateCorrupt, eval_time: 9m}
      - alertname: RunctlStateCorrupt
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Calls are refused because a row cannot be read.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_refusals_total{code="internal_error",instance="a"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: RunctlInternalErrors, eval_time: 9m}
      - alertname: RunctlInternalErrors
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A replica has answered 500.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_refusals_total{code="outcome_unknown"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: RunctlOutcomeUnknown, eval_time: 9m}
      - alertname: RunctlOutcomeUnknown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A database connection broke during a commit.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_refusals_total{code="lock_timeout"}', values: 0x9 1+2x20}
      - {series: 'runctl_refusals_total{code="lease_held"}', values: 0+50x30}
    alert_rule_test:
      - {alertname: RunctlLockTimeouts, eval_time: 9m}
      - alertname: RunctlLockTimeouts
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Calls keep giving up on a mutex.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_refusals_total{code="overloaded",instance="a"}', values: 0 0 5x8 6+9x20}
    alert_rule_test:
      - {alertname: RunctlOverloaded, eval_time: 8m}
      - alertname: RunctlOverloaded
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A replica keeps refusing calls at one of its limits.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_http_request_duration_seconds_bucket{route="/v1/runs",le="1"}', values: 0+100x15 1590+90x25}
      - {series: 'runctl_http_request_duration_seconds_bucket{route="/v1/runs",le="2.5"}', values: 0+100x41}
      - {series: 'runctl_http_request_duration_seconds_bucket{route="/v1/runs",le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {alertname: RunctlSlow, eval_time: 15m}
      - alertname: RunctlSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "One call in a hundred takes over a second.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_runs_ended_total{status="stalled"}', values: 0+1x30 40+10x30}
      - {series: 'runctl_runs_ended_total{status="completed"}', values: 0+50x61}
    alert_rule_test:
      - {alertname: RunctlRunsStalling, eval_time: 30m}
      - alertname: RunctlRunsStalling
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Workers are abandoning their runs.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_jobs_oldest_ready_seconds{instance="a"}', values: 0+60x20}
      - {series: 'runctl_jobs_oldest_ready_seconds{instance="b"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: RunctlJobsWaiting, eval_time: 5m}
      - alertname: RunctlJobsWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A message has waited five minutes for a worker.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_wakes_total{result="refused"}', values: 0 0 5x8 6+1x20}
      - {series: 'runctl_wakes_total{result="taken"}', values: 0+9x30}
      - {series: 'runctl_wakes_total{result="unneeded"}', values: 0+9x30}
    alert_rule_test:
      - {alertname: RunctlWakesFailing, eval_time: 8m}
      - alertname: RunctlWakesFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Wakes keep leading to no take.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_messages_failed_total{reason="stalled"}', values: 0x9 1x20}
      - {series: 'runctl_messages_failed_total{reason="owner_forbidden"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: RunctlMessagesFailing, eval_time: 9m}
      - alertname: RunctlMessagesFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Messages have failed, and will not be tried again.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_sessions_put_off_total', values: 0 0 5x8 6+1x20}
    alert_rule_test:
      - {alertname: RunctlSessionsPutOff, eval_time: 8m}
      - alertname: RunctlSessionsPutOff
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Takes keep postponing sessions.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_messages_dropped_total{reason="expired"}', values: 0x9 3x20}
      - {series: 'runctl_messages_dropped_total{reason="erased"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: RunctlMessagesExpired, eval_time: 9m}
      - alertname: RunctlMessagesExpired
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Messages were deleted that nobody had claimed.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_sweep_failures_total', values: 0x9 1x59 2x4 3x4 4x4}
    alert_rule_test:
      - {alertname: RunctlSweepFailing, eval_time: 60m}
      - alertname: RunctlSweepFailing
        eval_time: 82m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Sweeps keep failing, so old rows are piling up.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_sweep_skipped_rows', values: 1x4 0x4 2x80}
    alert_rule_test:
      - {alertname: RunctlSweepSkipsRows, eval_time: 65m}
      - alertname: RunctlSweepSkipsRows
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Sweeps keep meeting corrupt or locked rows.", runbook_url: *runbook}

  - interval: 1m
    input_series:
      - {series: 'runctl_agents_api_row_bytes', values: 4000000x19 5000000x20}
    alert_rule_test:
      - {alertname: RunctlAgentsAPIRowLarge, eval_time: 19m}
      - alertname: RunctlAgentsAPIRowLarge
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "One of agents-api's state rows has passed 4 MiB.", runbook_url: *runbook}

  # A tenth fail, and many are stopped. From minute 30 on, a third fail.
  - interval: 1m
    input_series:
      - {series: 'runctl_model_calls_total{result="completed"}', values: 0+5x60}
      - {series: 'runctl_model_calls_total{result="cancelled"}', values: 0+4x60}
      - {series: 'runctl_model_calls_total{result="refused"}', values: 0+1x29 30+5x30}
    alert_rule_test:
      - {alertname: RunctlModelCallsFailing, eval_time: 30m}
      - alertname: RunctlModelCallsFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over a fifth of model calls fail.", runbook_url: *runbook}

  # One failure on a quiet site is not worth an alert.
  - interval: 1m
    input_series:
      - {series: 'runctl_model_calls_total{result="cut"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: RunctlModelCallsFailing, eval_time: 17m}

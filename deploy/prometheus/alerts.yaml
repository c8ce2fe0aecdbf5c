# Alerts for one deployment: see docs/observability.md. If one Prometheus scrapes several,
# add the label that tells them apart to each `by`.
groups:
  - name: remit
    rules:
      - alert: RemitServiceDown
        # The second part finds a service whose replicas have all gone from the scrape.
        expr: max by (role) (remit_ready) == 0 or (max by (role) (max_over_time(remit_ready[1h])) unless max by (role) (remit_ready))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.role }} is ready. Its /readyz or its log says why.
      - alert: RemitReplicaNotReady
        expr: max by (role, instance) (remit_ready) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.role }} at {{ $labels.instance }} is not ready. Its /readyz says why."
      - alert: RemitCheckpointsNotSaved
        # A process that is still replaying the ledger saves none.
        expr: max by (instance) (remit_checkpoint_age_seconds) > 60 and on (instance) remit_view_lag_messages < 1000
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot save checkpoints, so a loss of the ledger could go unnoticed."
      - alert: RemitDataDamaged
        expr: sum by (store) (increase(remit_damage_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Stored data is damaged or missing, in {{ $labels.store }}. Run `remit audit check`."
      - alert: RemitReloadRefused
        expr: max by (instance) (remit_reload_refused) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new config, and may not start again with it. `remit status` says why."
      - alert: RemitCertificateExpiring
        expr: min by (job, use) (remit_certificate_expiry_timestamp_seconds) - time() < 21 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.use }} certificate of {{ $labels.job }} expires within 21 days.
      - alert: RemitToolServerDown
        expr: min by (server) (remit_tool_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot reach the tool server {{ $labels.server }}. Execution's log says why.
      - alert: RemitToolsChanged
        expr: max by (server) (remit_tools_unpinned{state="changed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} has changed {{ $value }} of its tools. They cannot be called until they are pinned again."
      - alert: RemitToolsNew
        expr: max by (server) (remit_tools_unpinned{state="new"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} of the tools of {{ $labels.server }} are new. Pin them, or list them in exclude_tools."
      - alert: RemitToolSlow
        expr: histogram_quantile(0.95, sum by (server, tool, le) (rate(remit_tool_call_seconds_bucket[10m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the calls of {{ $labels.tool }} on {{ $labels.server }} take more than 30 seconds.
      - alert: RemitRunsFailing
        expr: |
          sum by (namespace) (increase(remit_namespace_runs_total{state="failed"}[15m])) >= 5
          and sum by (namespace) (increase(remit_namespace_runs_total{state="failed"}[15m]))
            / sum by (namespace) (increase(remit_namespace_runs_total{state=~"failed|completed"}[15m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the runs in {{ $labels.namespace }} fail.
      - alert: RemitRunsNearLimit
        expr: |
          max by (namespace) (remit_runs_in_progress / on (instance) group_left remit_runs_limit) > 0.8
          or max by (namespace) (remit_runs_memory_used_ratio) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The runs in progress in {{ $labels.namespace }} are over 80% of what limits.runs or limits.runs_mib allows.
      - alert: RemitApprovalWaiting
        # By default, a held call expires after an hour.
        expr: max by (namespace, kind) (remit_approval_oldest_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} in {{ $labels.namespace }} has waited over 30 minutes for a person. See `remit approvals`.
      - alert: RemitBudgetNearlySpent
        expr: max by (namespace, budget) (remit_budget_used_ratio) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The budget {{ $labels.budget }} in {{ $labels.namespace }} is over 90% spent.
      - alert: RemitWebhookFailing
        expr: sum(increase(remit_webhook_deliveries_total{result="failed"}[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Deliveries to a webhook keep failing. Monitoring's log names it.
      - alert: RemitWebhookDropped
        expr: sum(increase(remit_webhook_deliveries_total{result="dropped"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A webhook has missed an event for good. Monitoring's log names it.
      - alert: RemitArchiveForked
        expr: max(remit_archive_forked) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The archive holds another ledger, so nothing is being archived.

      - alert: RemitArchiveBehind
        expr: min(remit_archive_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The archive is over a minute behind the ledger. Monitoring's log says why.

      - alert: RemitArchiveFailing
        expr: sum(increase(remit_archive_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Copying to the archive or erasing in it keeps failing. Monitoring's log says why.

      - alert: RemitTrimBlocked
        expr: max by (cause) (remit_trim_blocked) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Old commits stay in NATS, for the cause {{ $labels.cause }}. Monitoring's log says more."

      - alert: RemitWebhookBacklog
        expr: max(remit_webhook_backlog) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Webhooks are over 1,000 commits behind the ledger.

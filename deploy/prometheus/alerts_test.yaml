# For `promtool test rules`. A check with no exp_alerts wants silence.
rule_files: [alerts.yaml]
tests:
  - name: a service is down only once every replica is unready or gone
    interval: 1m
    input_series:
      - {series: 'remit_ready{role="edge",instance="a"}', values: 0x30}
      - {series: 'remit_ready{role="edge",instance="b"}', values: 1x30}
      - {series: 'remit_ready{role="authority",instance="c"}', values: 1x5 0x4 1x20}
      - {series: 'remit_ready{role="bidding",instance="d"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: RemitServiceDown, eval_time: 7m}
      - alertname: RemitServiceDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {role: authority, severity: critical}
            exp_annotations: {summary: "No replica of authority is ready. Its /readyz or its log says why."}
          - exp_labels: {role: bidding, severity: critical}
            exp_annotations: {summary: "No replica of bidding is ready. Its /readyz or its log says why."}
      - {alertname: RemitReplicaNotReady, eval_time: 14m}
      - alertname: RemitReplicaNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {role: edge, instance: a, severity: warning}
            exp_annotations: {summary: "edge at a is not ready. Its /readyz says why."}

  - name: checkpoints grow old, but not through a long replay
    interval: 1m
    input_series:
      - {series: 'remit_checkpoint_age_seconds{instance="a"}', values: 0+60x10}
      - {series: 'remit_view_lag_messages{instance="a"}', values: 0x10}
      - {series: 'remit_checkpoint_age_seconds{instance="replaying"}', values: 0+60x10}
      - {series: 'remit_view_lag_messages{instance="replaying"}', values: 9000-100x10}
    alert_rule_test:
      - {alertname: RemitCheckpointsNotSaved, eval_time: 3m}
      - alertname: RemitCheckpointsNotSaved
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a cannot save checkpoints, so a loss of the ledger could go unnoticed."}

  - name: a read finds a damaged payload
    interval: 1m
    input_series:
      - {series: 'remit_damage_total{store="payloads"}', values: 0x3 1x5}
      - {series: 'remit_damage_total{store="ledger"}', values: 0x9}
    alert_rule_test:
      - {alertname: RemitDataDamaged, eval_time: 2m}
      - alertname: RemitDataDamaged
        eval_time: 6m
        exp_alerts:
          - exp_labels: {store: payloads, severity: critical}
            exp_annotations: {summary: "Stored data is damaged or missing, in payloads. Run `remit audit check`."}

  - name: a refused reload is left unmended
    interval: 1m
    input_series:
      - {series: 'remit_reload_refused{instance="a"}', values: 1x20}
      - {series: 'remit_reload_refused{instance="b"}', values: 1x5 0x15}
    alert_rule_test:
      - alertname: RemitReloadRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a refused its new config, and may not start again with it. `remit status` says why."}

  - name: one replica has yet to load a renewed certificate
    interval: 1m
    input_series:
      - {series: 'remit_certificate_expiry_timestamp_seconds{job="edge",instance="a",use="listener"}', values: 1728000x20}
      - {series: 'remit_certificate_expiry_timestamp_seconds{job="edge",instance="b",use="listener"}', values: 63000000x20}
      - {series: 'remit_certificate_expiry_timestamp_seconds{job="edge",instance="a",use="nats_server"}', values: 1900000x20}
    alert_rule_test:
      - alertname: RemitCertificateExpiring
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: edge, use: listener, severity: warning}
            exp_annotations: {summary: "The listener certificate of edge expires within 21 days."}

  - name: a tool server stays down, and another only restarts
    interval: 1m
    input_series:
      - {series: 'remit_tool_server_up{server="crm",instance="a"}', values: 1 0x10}
      - {series: 'remit_tool_server_up{server="crm",instance="b"}', values: 1x11}
      - {series: 'remit_tool_server_up{server="mail",instance="a"}', values: 1 1 1 0 0 1x6}
    alert_rule_test:
      - {alertname: RemitToolServerDown, eval_time: 2m}
      - alertname: RemitToolServerDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {server: crm, severity: critical}
            exp_annotations: {summary: "A replica cannot reach the tool server crm. Execution's log says why."}

  - name: unpinned tools are not added up over replicas
    interval: 1m
    input_series:
      - {series: 'remit_tools_unpinned{server="crm",state="changed",instance="a"}', values: 2x70}
      - {series: 'remit_tools_unpinned{server="crm",state="changed",instance="b"}', values: 2x70}
      - {series: 'remit_tools_unpinned{server="crm",state="new",instance="a"}', values: 0x70}
      - {series: 'remit_tools_unpinned{server="mail",state="new",instance="a"}', values: 3x70}
    alert_rule_test:
      - alertname: RemitToolsChanged
        eval_time: 6m
        exp_alerts:
          - exp_labels: {server: crm, severity: warning}
            exp_annotations: {summary: "crm has changed 2 of its tools. They cannot be called until they are pinned again."}
      - {alertname: RemitToolsNew, eval_time: 30m}
      - alertname: RemitToolsNew
        eval_time: 65m
        exp_alerts:
          - exp_labels: {server: mail, severity: info}
            exp_annotations: {summary: "3 of the tools of mail are new. Pin them, or list them in exclude_tools."}

  - name: a tenth of one tool's calls are slow
    interval: 1m
    input_series:
      - {series: 'remit_tool_call_seconds_bucket{server="crm",tool="export",le="30"}', values: 0+90x30}
      - {series: 'remit_tool_call_seconds_bucket{server="crm",tool="export",le="60"}', values: 0+100x30}
      - {series: 'remit_tool_call_seconds_bucket{server="crm",tool="export",le="+Inf"}', values: 0+100x30}
      - {series: 'remit_tool_call_seconds_bucket{server="crm",tool="find",le="30"}', values: 0+99x30}
      - {series: 'remit_tool_call_seconds_bucket{server="crm",tool="find",le="60"}', values: 0+100x30}
      - {series: 'remit_tool_call_seconds_bucket{server="crm",tool="find",le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - alertname: RemitToolSlow
        eval_time: 25m
        exp_alerts:
          - exp_labels: {server: crm, tool: export, severity: warning}
            exp_annotations: {summary: "Over 5% of the calls of export on crm take more than 30 seconds."}

  - name: failures are many, and a large part
    interval: 1m
    input_series:
      - {series: 'remit_namespace_runs_total{namespace="sales",state="failed"}', values: 0+1x30}
      - {series: 'remit_namespace_runs_total{namespace="sales",state="completed"}', values: 0+2x30}
      - {series: 'remit_namespace_runs_total{namespace="busy",state="failed"}', values: 0+1x30}
      - {series: 'remit_namespace_runs_total{namespace="busy",state="completed"}', values: 0+50x30}
      - {series: 'remit_namespace_runs_total{namespace="quiet",state="failed"}', values: 0x12 1x17}
      - {series: 'remit_namespace_runs_total{namespace="quiet",state="completed"}', values: 0x30}
    alert_rule_test:
      - alertname: RemitRunsFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: sales, severity: warning}
            exp_annotations: {summary: "Over a quarter of the runs in sales fail."}

  - name: runs in progress are not added up over replicas
    interval: 1m
    input_series:
      - {series: 'remit_runs_limit{instance="a"}', values: 100x20}
      - {series: 'remit_runs_limit{instance="b"}', values: 100x20}
      - {series: 'remit_runs_in_progress{namespace="sales",instance="a"}', values: 90x20}
      - {series: 'remit_runs_in_progress{namespace="lab",instance="a"}', values: 50x20}
      - {series: 'remit_runs_in_progress{namespace="lab",instance="b"}', values: 50x20}
    alert_rule_test:
      - alertname: RemitRunsNearLimit
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: sales, severity: warning}
            exp_annotations: {summary: "The runs in progress in sales are over 80% of what limits.runs or limits.runs_mib allows."}

  - name: few runs hold much memory
    interval: 1m
    input_series:
      - {series: 'remit_runs_limit{instance="a"}', values: 100x20}
      - {series: 'remit_runs_in_progress{namespace="sales",instance="a"}', values: 10x20}
      - {series: 'remit_runs_memory_used_ratio{namespace="sales",instance="a"}', values: 0.9x20}
      - {series: 'remit_runs_memory_used_ratio{namespace="lab",instance="a"}', values: 0.5x20}
      - {series: 'remit_runs_memory_used_ratio{namespace="lab",instance="b"}', values: 0.5x20}
    alert_rule_test:
      - alertname: RemitRunsNearLimit
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: sales, severity: warning}
            exp_annotations: {summary: "The runs in progress in sales are over 80% of what limits.runs or limits.runs_mib allows."}

  - name: an approval waits
    interval: 1m
    input_series:
      - {series: 'remit_approval_oldest_seconds{namespace="sales",kind="call",instance="a"}', values: 0+60x40}
      - {series: 'remit_approval_oldest_seconds{namespace="sales",kind="call",instance="b"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: RemitApprovalWaiting, eval_time: 29m}
      - alertname: RemitApprovalWaiting
        eval_time: 31m
        exp_alerts:
          - exp_labels: {namespace: sales, kind: call, severity: warning}
            exp_annotations: {summary: "A call in sales has waited over 30 minutes for a person. See `remit approvals`."}

  - name: a budget is nearly spent
    interval: 1m
    input_series:
      - {series: 'remit_budget_used_ratio{namespace="sales",budget="refunds",instance="a"}', values: 0.95x10}
      - {series: 'remit_budget_used_ratio{namespace="lab",budget="refunds",instance="a"}', values: 0.5x10}
      - {series: 'remit_budget_used_ratio{namespace="lab",budget="refunds",instance="b"}', values: 0.5x10}
    alert_rule_test:
      - alertname: RemitBudgetNearlySpent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {namespace: sales, budget: refunds, severity: warning}
            exp_annotations: {summary: "The budget refunds in sales is over 90% spent."}

  - name: a receiver fails once, and later for good
    interval: 1m
    input_series:
      - {series: 'remit_webhook_deliveries_total{result="failed"}', values: 0 1x39 2+1x40}
      - {series: 'remit_webhook_deliveries_total{result="dropped"}', values: 0x70 1x10}
    alert_rule_test:
      - {alertname: RemitWebhookFailing, eval_time: 25m}
      - alertname: RemitWebhookFailing
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Deliveries to a webhook keep failing. Monitoring's log names it."}
      - {alertname: RemitWebhookDropped, eval_time: 65m}
      - alertname: RemitWebhookDropped
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A webhook has missed an event for good. Monitoring's log names it."}

  - name: the backlog is not added up over replicas
    interval: 1m
    input_series:
      - {series: 'remit_webhook_backlog{instance="a"}', values: 600x20 1200x20}
      - {series: 'remit_webhook_backlog{instance="b"}', values: 600x20 1200x20}
    alert_rule_test:
      - {alertname: RemitWebhookBacklog, eval_time: 20m}
      - alertname: RemitWebhookBacklog
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Webhooks are over 1,000 commits behind the ledger."}

  - name: one replica that keeps up is enough for the archive
    interval: 1m
    input_series:
      - {series: 'remit_archive_lag_seconds{instance="a"}', values: 0+60x40}
      - {series: 'remit_archive_lag_seconds{instance="b"}', values: 1x20 61+60x20}
      - {series: 'remit_archive_failures_total{instance="b"}', values: 0x20 60+60x20}
      - {series: 'remit_archive_forked{instance="b"}', values: 0x20 1x20}
    alert_rule_test:
      - {alertname: RemitArchiveBehind, eval_time: 20m}
      - {alertname: RemitArchiveForked, eval_time: 20m}
      - {alertname: RemitArchiveFailing, eval_time: 30m}
      - alertname: RemitArchiveBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The archive is over a minute behind the ledger. Monitoring's log says why."}
      - alertname: RemitArchiveForked
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The archive holds another ledger, so nothing is being archived."}
      - alertname: RemitArchiveFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Copying to the archive or erasing in it keeps failing. Monitoring's log says why."}

  - name: a webhook holds trims up
    interval: 1m
    input_series:
      - {series: 'remit_trim_blocked{cause="webhook"}', values: 1x40}
      - {series: 'remit_trim_blocked{cause="archive"}', values: 1x10 0x30}
    alert_rule_test:
      - {alertname: RemitTrimBlocked, eval_time: 20m}
      - alertname: RemitTrimBlocked
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, cause: webhook}
            exp_annotations: {summary: "Old commits stay in NATS, for the cause webhook. Monitoring's log says more."}

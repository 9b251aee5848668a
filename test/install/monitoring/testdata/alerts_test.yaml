# For `promtool test rules`. Each case asks for all of ALERTS, so it also shows that no other alert fires.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
- name: a healthy cluster, with findings that only warn
  interval: 1m
  input_series:
  - &a {series: 'up{job="machineguard", instance="a"}', values: 1x120}
  - &b {series: 'up{job="machineguard", instance="b"}', values: 1x120}
  - &leader {series: 'leader_election_master_status{job="machineguard", instance="a"}', values: 1x120}
  - {series: 'machineguard_troubled_machines', values: 0x120}
  - {series: 'machineguard_holds{reason="Storm"}', values: 0x120}
  - {series: 'machineguard_findings{rule="overlap", action="Warn"}', values: 1x120}
  - {series: 'machineguard_audit_failures_total{sink="log"}', values: 0x120}
  - {series: 'machineguard_certificate_expiry_timestamp_seconds', values: 2592000x120}
  promql_expr_test:
  - {expr: &firing 'count without (alertstate, namespace) (ALERTS{alertstate="firing"})', eval_time: 5m}
  - {expr: *firing , eval_time: 90m}
- name: both replicas stop answering
  interval: 1m
  input_series:
  - {series: 'up{job="machineguard", instance="a"}', values: 1x9 0x30}
  - {series: 'up{job="machineguard", instance="b"}', values: 1x9 0x30}
  - {series: 'leader_election_master_status{job="machineguard", instance="a"}', values: 1x9 stale}
  promql_expr_test:
  - {expr: *firing , eval_time: 14m}
  - expr: *firing
    eval_time: 15m
    exp_samples:
    - {labels: '{alertname="MachineGuardDown", severity="critical"}', value: 1}
- name: there are no pods to scrape
  interval: 1m
  input_series:
  - {series: 'up{job="other"}', values: 1x30}
  promql_expr_test:
  - expr: *firing
    eval_time: 6m
    exp_samples:
    - {labels: '{alertname="MachineGuardDown", severity="critical"}', value: 1}
- name: one replica is down
  interval: 1m
  input_series:
  - {series: 'up{job="machineguard", instance="a"}', values: 1x60}
  - {series: 'up{job="machineguard", instance="b"}', values: 0x60}
  - {series: 'leader_election_master_status{job="machineguard", instance="a"}', values: 1x60}
  promql_expr_test:
  - {expr: *firing , eval_time: 29m}
  - expr: *firing
    eval_time: 31m
    exp_samples:
    - {labels: '{alertname="MachineGuardReplicaMissing", severity="warning"}', value: 1}
- name: a quick change of leader, then none
  interval: 1m
  input_series:
  - {series: 'up{job="machineguard", instance="a"}', values: 1x60}
  - {series: 'up{job="machineguard", instance="b"}', values: 1x60}
  - {series: 'leader_election_master_status{job="machineguard", instance="a"}', values: 1x9 0x50}
  - {series: 'leader_election_master_status{job="machineguard", instance="b"}', values: 0x11 1x17 0x30}
  promql_expr_test:
  - {expr: *firing , eval_time: 16m}
  - expr: *firing
    eval_time: 36m
    exp_samples:
    - {labels: '{alertname="MachineGuardNoLeader", severity="critical"}', value: 1}
- name: denials are fine, failed calls are not
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'apiserver_admission_webhook_rejection_count{name="validate-machinehealthcheck.machineguard.io", error_type="no_error"}', values: 0+5x60}
  - {series: 'apiserver_admission_webhook_rejection_count{name="validate-machinehealthcheck.machineguard.io", error_type="calling_webhook_error"}', values: 0x19 1+1x10 11x30}
  promql_expr_test:
  - {expr: *firing , eval_time: 19m}
  - expr: *firing
    eval_time: 26m
    exp_samples:
    - {labels: '{alertname="MachineGuardWebhookUnreachable", severity="warning"}', value: 1}
  - {expr: *firing , eval_time: 50m}
- name: a hold outlasts a change of leader, and a short one is not reported
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_holds{reason="Storm", instance="a"}', values: 1x4 stale}
  - {series: 'machineguard_holds{reason="Storm", instance="b"}', values: _x6 1x10 0x20}
  - {series: 'machineguard_holds{reason="Backoff"}', values: 1x4 0x30}
  promql_expr_test:
  - {expr: *firing , eval_time: 9m}
  - expr: *firing
    eval_time: 11m
    exp_samples:
    - {labels: '{alertname="MachineGuardRepairHeld", severity="warning", reason="Storm"}', value: 1}
  - {expr: *firing , eval_time: 25m}
- name: one Machine heals and the next does not
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_troubled_machines', values: 1x9 0x9 1x40}
  promql_expr_test:
  - {expr: *firing , eval_time: 25m}
  - expr: *firing
    eval_time: 41m
    exp_samples:
    - {labels: '{alertname="MachineGuardNotHealing", severity="warning"}', value: 1}
- name: stored findings
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_findings{rule="unreadable-value", action="Deny"}', values: 1x30}
  - {series: 'machineguard_findings{rule="never-remediates", action="Deny"}', values: 2x30}
  promql_expr_test:
  - expr: *firing
    eval_time: 6m
    exp_samples:
    - {labels: '{alertname="MachineGuardUnreadableHealthCheck", severity="critical"}', value: 1}
  - expr: *firing
    eval_time: 16m
    exp_samples:
    - {labels: '{alertname="MachineGuardUnreadableHealthCheck", severity="critical"}', value: 1}
    - {labels: '{alertname="MachineGuardUnsafeHealthCheck", severity="warning", rule="never-remediates"}', value: 1}
- name: some cloud calls fail, then all
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_cloud_calls_total{result="failed"}', values: 0+1x60}
  - {series: 'machineguard_cloud_calls_total{result="exists"}', values: 0+1x20 20x40}
  promql_expr_test:
  - {expr: *firing , eval_time: 25m}
  - expr: *firing
    eval_time: 45m
    exp_samples:
    - {labels: '{alertname="MachineGuardCloudFailing", severity="warning"}', value: 1}
- name: the first audit failure of a series, and a later one
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_audit_failures_total{sink="log"}', values: _x5 1x34 2x30}
  promql_expr_test:
  - expr: *firing
    eval_time: 6m
    exp_samples:
    - {labels: '{alertname="MachineGuardAuditFailing", severity="warning", sink="log"}', value: 1}
  - {expr: *firing , eval_time: 30m}
  - expr: *firing
    eval_time: 41m
    exp_samples:
    - {labels: '{alertname="MachineGuardAuditFailing", severity="warning", sink="log"}', value: 1}
- name: a single reconcile error, then a stream of them
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'controller_runtime_reconcile_errors_total{job="machineguard", controller="repair"}', values: 0 1x28 2+1x30}
  - {series: 'controller_runtime_reconcile_errors_total{job="other", controller="other"}', values: 0+1x60}
  promql_expr_test:
  - {expr: *firing , eval_time: 17m}
  - expr: *firing
    eval_time: 46m
    exp_samples:
    - {labels: '{alertname="MachineGuardReconcileErrors", severity="warning", controller="repair"}', value: 1}
- name: the certificate has 14 days and 30 minutes left
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_certificate_expiry_timestamp_seconds{instance="a"}', values: 1211400x60}
  - {series: 'machineguard_certificate_expiry_timestamp_seconds{instance="b"}', values: 0x60}
  promql_expr_test:
  - {expr: *firing , eval_time: 29m}
  - expr: *firing
    eval_time: 47m
    exp_samples:
    - {labels: '{alertname="MachineGuardCertificateExpiring", severity="warning"}', value: 1}
- name: a renewal is refused
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_certificate_reload_failures_total', values: 0x9 1x100}
  promql_expr_test:
  - {expr: *firing , eval_time: 9m}
  - expr: *firing
    eval_time: 11m
    exp_samples:
    - {labels: '{alertname="MachineGuardCertificateUnusable", severity="warning"}', value: 1}
  - {expr: *firing , eval_time: 80m}
- name: a watch breaks for a moment, and then for good
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_watch_stalled{instance="b", kind="Node"}', values: 0x4 1x2 0x9 1x30}
  promql_expr_test:
  - {expr: *firing , eval_time: 12m}
  - expr: *firing
    eval_time: 25m
    exp_samples:
    - {labels: '{alertname="MachineGuardWatchStalled", severity="warning", kind="Node"}', value: 1}
- name: the state cannot be saved for a moment, and then for good
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_state_impaired{instance="a"}', values: 0x4 1x2 0x9 1x30}
  promql_expr_test:
  - {expr: *firing , eval_time: 12m}
  - expr: *firing
    eval_time: 25m
    exp_samples:
    - {labels: '{alertname="MachineGuardStateImpaired", severity="warning"}', value: 1}
- name: refusals for a backoff are routine, and those for a live Node are not
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_admission_verdicts_total{rule="delete-in-backoff", verdict="denied"}', values: 0+5x60}
  - {series: 'machineguard_admission_verdicts_total{rule="delete-node-alive", verdict="denied"}', values: 0x19 15x40}
  promql_expr_test:
  - {expr: *firing , eval_time: 19m}
  - expr: *firing
    eval_time: 25m
    exp_samples:
    - {labels: '{alertname="MachineGuardRefusingDeletes", severity="warning", rule="delete-node-alive"}', value: 1}
  - {expr: *firing , eval_time: 50m}
- name: a fence frees the pods within a minute, and no storm or drain lasts
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_stranded_pods{pool="vms"}', values: 0x4 3 0x10}
  - {series: 'machineguard_down_machines{pool="vms", state="draining"}', values: _x5 1 0x10}
  promql_expr_test:
  - {expr: *firing , eval_time: 5m}
  - {expr: *firing , eval_time: 6m}
  - {expr: *firing , eval_time: 7m}
- name: stranded pods, a storm and a dead Node's drain outlast a change of leader
  interval: 1m
  input_series:
  - *a
  - *b
  - *leader
  - {series: 'machineguard_stranded_pods{pool="vms", instance="a"}', values: 3x4 stale}
  - {series: 'machineguard_stranded_pods{pool="vms", instance="b"}', values: _x6 3x3 0x5}
  - {series: 'machineguard_storms{instance="a"}', values: 1x4 stale}
  - {series: 'machineguard_storms{instance="b"}', values: 0x5 1x3 0x5}
  - {series: 'machineguard_down_machines{pool="east", state="storm", instance="a"}', values: 5x4 stale}
  - {series: 'machineguard_down_machines{pool="east", state="storm", instance="b"}', values: _x6 5x3 0x5}
  - {series: 'machineguard_down_machines{pool="gpu", state="draining", instance="a"}', values: 1x4 stale}
  - {series: 'machineguard_down_machines{pool="gpu", state="draining", instance="b"}', values: _x6 1x3 0x5}
  promql_expr_test:
  - expr: *firing
    eval_time: 5m
    exp_samples: &all-three
    - {labels: '{alertname="MachineGuardPodsStranded", severity="critical", pool="vms"}', value: 1}
    - {labels: '{alertname="MachineGuardStorm", severity="critical", pool="east"}', value: 1}
    - {labels: '{alertname="MachineGuardDrainingDeadNode", severity="warning", pool="gpu"}', value: 1}
  - {expr: *firing , eval_time: 6m, exp_samples: *all-three }
  - {expr: *firing , eval_time: 10m}

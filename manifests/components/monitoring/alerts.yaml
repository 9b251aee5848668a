apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: machineguard
  namespace: machineguard
spec:
  groups:
  - name: machineguard
    # The first three alerts have 3 minutes: 55 s for Ready=Unknown, 30 s for a scrape, this, and their `for`.
    interval: 30s
    rules:
    - alert: MachineGuardPodsStranded
      # last_over_time carries a leader's gauge across a change of leader, and still lets a 0 end the alert at once.
      expr: max by (pool) (last_over_time(machineguard_stranded_pods[2m])) > 0
      for: 1m
      labels: {severity: critical, namespace: machineguard}
      annotations:
        summary: Pods cannot run because their Node is down.
        description: A Node of pool {{ $labels.pool }} is down or gone, and {{ $value }} of its pods have no successor running. Run machineguard status.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#a-host-hangs
    - alert: MachineGuardStorm
      expr: |-
        max by (pool) (last_over_time(machineguard_down_machines{state="storm"}[2m])) > 0
        and on () max(last_over_time(machineguard_storms[2m])) > 0
      for: 1m
      labels: {severity: critical, namespace: machineguard}
      annotations:
        summary: Many Nodes are down at once.
        description: Pool {{ $labels.pool }} has lost {{ $value }} Nodes in a storm. machineguard holds their repair, so check the zone and the network.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#a-zone-is-lost
    - alert: MachineGuardDrainingDeadNode
      expr: max by (pool) (last_over_time(machineguard_down_machines{state="draining"}[2m])) > 0
      for: 1m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: A Machine's deletion waits for the drain of a dead Node.
        description: In pool {{ $labels.pool }}, a drain cannot finish. machineguard status says when it will be skipped, which destroys the instance.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#a-host-hangs
    - alert: MachineGuardDown
      expr: absent(up{job="machineguard"} == 1)
      for: 5m
      labels: {severity: critical, namespace: machineguard}
      annotations:
        summary: No replica of machineguard can be scraped.
        description: If none is running, nothing is repaired and MachineHealthChecks cannot be created or edited.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguarddown
    - alert: MachineGuardWebhookUnreachable
      expr: sum(increase(apiserver_admission_webhook_rejection_count{name="validate-machinehealthcheck.machineguard.io", error_type="calling_webhook_error"}[10m])) > 0
      for: 5m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: The API server cannot call machineguard's webhook.
        description: Changes to MachineHealthChecks are being refused without a verdict.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardwebhookunreachable
    - alert: MachineGuardReplicaMissing
      expr: count(up{job="machineguard"} == 1) < 2
      for: 30m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: Only one replica of machineguard is up.
        description: Losing it would stop repairs and block changes to MachineHealthChecks.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardreplicamissing
    - alert: MachineGuardNoLeader
      expr: count(up{job="machineguard"} == 1) unless count(leader_election_master_status{job="machineguard"} == 1)
      for: 5m
      labels: {severity: critical, namespace: machineguard}
      annotations:
        summary: No replica of machineguard is the leader.
        description: Admission works, but nothing is repaired or scanned.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardnoleader
    - alert: MachineGuardRepairHeld
      # max_over_time carries a leader's gauge across a change of leader.
      expr: max by (reason) (max_over_time(machineguard_holds[2m])) > 0
      for: 10m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: machineguard is holding back a repair.
        description: Objects in trouble have been held for 10 minutes with reason {{ $labels.reason }}.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardrepairheld
    - alert: MachineGuardNotHealing
      expr: max(max_over_time(machineguard_troubled_machines[2m])) > 0
      for: 20m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: Machines are not healing.
        description: For 20 minutes, at least one Machine has been lost, unreachable or held.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardnothealing
    - alert: MachineGuardWatchStalled
      expr: max by (kind) (machineguard_watch_stalled) > 0
      for: 5m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: machineguard cannot watch the cluster.
        description: The watch of {{ $labels.kind }} has been stalled for 5 minutes. The leader takes no action while one of its own is.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardwatchstalled
    - alert: MachineGuardStateImpaired
      expr: max(machineguard_state_impaired) > 0
      for: 5m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: machineguard cannot read or save its ConfigMap.
        description: Until that is fixed, it repairs only on the cloud's proof of deletion.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardstateimpaired
    - alert: MachineGuardRefusingDeletes
      # The stock controller's retries slow down to one in 1000 s.
      expr: sum by (rule) (increase(machineguard_admission_verdicts_total{rule=~"delete-node-alive|delete-in-doubt", verdict="denied"}[20m])) > 0
      for: 3m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: A health check is being kept from deleting Machines that may be alive.
        description: The rule is {{ $labels.rule }}. The provider's cloud credentials may be wrong.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardrefusingdeletes
    - alert: MachineGuardUnreadableHealthCheck
      expr: max(max_over_time(machineguard_findings{rule="unreadable-value"}[2m])) > 0
      for: 5m
      labels: {severity: critical, namespace: machineguard}
      annotations:
        summary: A stored MachineHealthCheck has an unreadable value.
        description: One such value can blind the stock controller to every MachineHealthCheck.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardunreadablehealthcheck
    - alert: MachineGuardUnsafeHealthCheck
      expr: max by (rule) (max_over_time(machineguard_findings{action="Deny", rule!="unreadable-value"}[2m])) > 0
      for: 15m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: A stored MachineHealthCheck is unsafe.
        description: It breaks the rule {{ $labels.rule }} and would be denied if it were created today.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardunsafehealthcheck
    - alert: MachineGuardCloudFailing
      expr: |-
        sum(increase(machineguard_cloud_calls_total{result="failed"}[10m])) > 0
        unless sum(increase(machineguard_cloud_calls_total{result!="failed"}[10m])) > 0
      for: 10m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: Every call to the cloud fails.
        description: Fences, and repairs that need proof of deletion, are waiting. The others go on.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardcloudfailing
    - alert: MachineGuardAuditFailing
      # increase() misses the failure with which a series begins.
      expr: |-
        sum by (sink) (
          increase(machineguard_audit_failures_total[15m]) > 0
          or (machineguard_audit_failures_total > 0 unless machineguard_audit_failures_total offset 15m)
        )
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: Audit records could not be written.
        description: Records could not be written to the {{ $labels.sink }} sink. Verdicts are not affected.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardauditfailing
    - alert: MachineGuardReconcileErrors
      expr: sum by (controller) (increase(controller_runtime_reconcile_errors_total{job="machineguard"}[10m])) > 0
      for: 15m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: A controller of machineguard keeps failing.
        description: The {{ $labels.controller }} controller has been returning errors for 15 minutes.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardreconcileerrors
    - alert: MachineGuardCertificateExpiring
      expr: min(machineguard_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
      for: 15m
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: The serving certificate expires in under 14 days.
        description: Its renewal is overdue. Once it expires, MachineHealthChecks cannot be created or edited.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardcertificateexpiring
    - alert: MachineGuardCertificateUnusable
      expr: sum(increase(machineguard_certificate_reload_failures_total[1h])) > 0
      labels: {severity: warning, namespace: machineguard}
      annotations:
        summary: A new serving certificate could not be used.
        description: The previous one stays in service until the pod restarts.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardcertificateunusable

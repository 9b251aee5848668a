{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
{{- if eq .Values.monitoring "user-workload" "platform" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: machineguard
  namespace: machineguard
spec:
  groups:
  - interval: 30s
    name: machineguard
    rules:
    - alert: MachineGuardPodsStranded
      annotations:
        description: A Node of pool {{ "{{" }} $labels.pool }} is down or gone, and {{ "{{" }} $value
          }} of its pods have no successor running. Run machineguard status.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#a-host-hangs
        summary: Pods cannot run because their Node is down.
      expr: max by (pool) (last_over_time(machineguard_stranded_pods[2m])) > 0
      for: 1m
      labels:
        namespace: machineguard
        severity: critical
    - alert: MachineGuardStorm
      annotations:
        description: Pool {{ "{{" }} $labels.pool }} has lost {{ "{{" }} $value }} Nodes in a storm.
          machineguard holds their repair, so check the zone and the network.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#a-zone-is-lost
        summary: Many Nodes are down at once.
      expr: |-
        max by (pool) (last_over_time(machineguard_down_machines{state="storm"}[2m])) > 0
        and on () max(last_over_time(machineguard_storms[2m])) > 0
      for: 1m
      labels:
        namespace: machineguard
        severity: critical
    - alert: MachineGuardDrainingDeadNode
      annotations:
        description: In pool {{ "{{" }} $labels.pool }}, a drain cannot finish. machineguard
          status says when it will be skipped, which destroys the instance.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#a-host-hangs
        summary: A Machine's deletion waits for the drain of a dead Node.
      expr: max by (pool) (last_over_time(machineguard_down_machines{state="draining"}[2m]))
        > 0
      for: 1m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardDown
      annotations:
        description: If none is running, nothing is repaired and MachineHealthChecks
          cannot be created or edited.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguarddown
        summary: No replica of machineguard can be scraped.
      expr: absent(up{job="machineguard"} == 1)
      for: 5m
      labels:
        namespace: machineguard
        severity: critical
    - alert: MachineGuardWebhookUnreachable
      annotations:
        description: Changes to MachineHealthChecks are being refused without a verdict.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardwebhookunreachable
        summary: The API server cannot call machineguard's webhook.
      expr: sum(increase(apiserver_admission_webhook_rejection_count{name="validate-machinehealthcheck.machineguard.io",
        error_type="calling_webhook_error"}[10m])) > 0
      for: 5m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardReplicaMissing
      annotations:
        description: Losing it would stop repairs and block changes to MachineHealthChecks.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardreplicamissing
        summary: Only one replica of machineguard is up.
      expr: count(up{job="machineguard"} == 1) < 2
      for: 30m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardNoLeader
      annotations:
        description: Admission works, but nothing is repaired or scanned.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardnoleader
        summary: No replica of machineguard is the leader.
      expr: count(up{job="machineguard"} == 1) unless count(leader_election_master_status{job="machineguard"}
        == 1)
      for: 5m
      labels:
        namespace: machineguard
        severity: critical
    - alert: MachineGuardRepairHeld
      annotations:
        description: Objects in trouble have been held for 10 minutes with reason
          {{ "{{" }} $labels.reason }}.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardrepairheld
        summary: machineguard is holding back a repair.
      expr: max by (reason) (max_over_time(machineguard_holds[2m])) > 0
      for: 10m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardNotHealing
      annotations:
        description: For 20 minutes, at least one Machine has been lost, unreachable
          or held.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardnothealing
        summary: Machines are not healing.
      expr: max(max_over_time(machineguard_troubled_machines[2m])) > 0
      for: 20m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardWatchStalled
      annotations:
        description: The watch of {{ "{{" }} $labels.kind }} has been stalled for 5 minutes.
          The leader takes no action while one of its own is.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardwatchstalled
        summary: machineguard cannot watch the cluster.
      expr: max by (kind) (machineguard_watch_stalled) > 0
      for: 5m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardStateImpaired
      annotations:
        description: Until that is fixed, it repairs only on the cloud's proof of
          deletion.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardstateimpaired
        summary: machineguard cannot read or save its ConfigMap.
      expr: max(machineguard_state_impaired) > 0
      for: 5m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardRefusingDeletes
      annotations:
        description: The rule is {{ "{{" }} $labels.rule }}. The provider's cloud credentials
          may be wrong.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardrefusingdeletes
        summary: A health check is being kept from deleting Machines that may be alive.
      expr: sum by (rule) (increase(machineguard_admission_verdicts_total{rule=~"delete-node-alive|delete-in-doubt",
        verdict="denied"}[20m])) > 0
      for: 3m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardUnreadableHealthCheck
      annotations:
        description: One such value can blind the stock controller to every MachineHealthCheck.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardunreadablehealthcheck
        summary: A stored MachineHealthCheck has an unreadable value.
      expr: max(max_over_time(machineguard_findings{rule="unreadable-value"}[2m]))
        > 0
      for: 5m
      labels:
        namespace: machineguard
        severity: critical
    - alert: MachineGuardUnsafeHealthCheck
      annotations:
        description: It breaks the rule {{ "{{" }} $labels.rule }} and would be denied if
          it were created today.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardunsafehealthcheck
        summary: A stored MachineHealthCheck is unsafe.
      expr: max by (rule) (max_over_time(machineguard_findings{action="Deny", rule!="unreadable-value"}[2m]))
        > 0
      for: 15m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardCloudFailing
      annotations:
        description: Fences, and repairs that need proof of deletion, are waiting.
          The others go on.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardcloudfailing
        summary: Every call to the cloud fails.
      expr: |-
        sum(increase(machineguard_cloud_calls_total{result="failed"}[10m])) > 0
        unless sum(increase(machineguard_cloud_calls_total{result!="failed"}[10m])) > 0
      for: 10m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardAuditFailing
      annotations:
        description: Records could not be written to the {{ "{{" }} $labels.sink }} sink.
          Verdicts are not affected.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardauditfailing
        summary: Audit records could not be written.
      expr: |-
        sum by (sink) (
          increase(machineguard_audit_failures_total[15m]) > 0
          or (machineguard_audit_failures_total > 0 unless machineguard_audit_failures_total offset 15m)
        )
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardReconcileErrors
      annotations:
        description: The {{ "{{" }} $labels.controller }} controller has been returning errors
          for 15 minutes.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardreconcileerrors
        summary: A controller of machineguard keeps failing.
      expr: sum by (controller) (increase(controller_runtime_reconcile_errors_total{job="machineguard"}[10m]))
        > 0
      for: 15m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardCertificateExpiring
      annotations:
        description: Its renewal is overdue. Once it expires, MachineHealthChecks
          cannot be created or edited.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardcertificateexpiring
        summary: The serving certificate expires in under 14 days.
      expr: min(machineguard_certificate_expiry_timestamp_seconds > 0) - time() <
        14 * 86400
      for: 15m
      labels:
        namespace: machineguard
        severity: warning
    - alert: MachineGuardCertificateUnusable
      annotations:
        description: The previous one stays in service until the pod restarts.
        runbook_url: https://github.com/machineguard/machineguard/blob/main/docs/runbook.md#machineguardcertificateunusable
        summary: A new serving certificate could not be used.
      expr: sum(increase(machineguard_certificate_reload_failures_total[1h])) > 0
      labels:
        namespace: machineguard
        severity: warning
{{- end }}

{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
{{- if eq .Values.monitoring "user-workload" "platform" }}
---
apiVersion: v1
data:
  machineguard.json: |
    {
      "uid": "machineguard",
      "title": "machineguard",
      "schemaVersion": 39,
      "refresh": "1m",
      "time": {"from": "now-24h", "to": "now"},
      "templating": {"list": [{"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"}]},
      "panels": [
        {
          "id": 15,
          "title": "Stranded pods",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 0, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum(max by (pool) (machineguard_stranded_pods))", "legendFormat": "all pools"},
            {"refId": "B", "expr": "max by (pool) (machineguard_stranded_pods) > 0", "legendFormat": "{{ "{{" }}pool}}"}
          ]
        },
        {
          "id": 16,
          "title": "Storms, and dead Machines that are in one or draining",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 0, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "max(machineguard_storms)", "legendFormat": "storms"},
            {"refId": "B", "expr": "max by (pool, state) (machineguard_down_machines) > 0", "legendFormat": "{{ "{{" }}pool}} {{ "{{" }}state}}"}
          ]
        },
        {
          "id": 1,
          "title": "Replicas up",
          "type": "singlestat",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 8, "w": 6, "h": 4},
          "span": 3,
          "format": "none",
          "targets": [
            {"refId": "A", "expr": "sum(up{job=\"machineguard\"})", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 2,
          "title": "Machines in trouble",
          "type": "singlestat",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 6, "y": 8, "w": 6, "h": 4},
          "span": 3,
          "format": "none",
          "targets": [
            {"refId": "A", "expr": "max(machineguard_troubled_machines)", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 3,
          "title": "Unsafe findings",
          "type": "singlestat",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 8, "w": 6, "h": 4},
          "span": 3,
          "format": "none",
          "targets": [
            {"refId": "A", "expr": "max(sum by (instance) (machineguard_findings{action=\"Deny\"})) or vector(0)", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 4,
          "title": "Certificate expires in",
          "type": "singlestat",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 18, "y": 8, "w": 6, "h": 4},
          "span": 3,
          "format": "s",
          "targets": [
            {"refId": "A", "expr": "min(machineguard_certificate_expiry_timestamp_seconds > 0) - time()", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 5,
          "title": "Repairs in the last hour",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 12, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (action, outcome) (increase(machineguard_repairs_total[1h]))", "legendFormat": "{{ "{{" }}action}} {{ "{{" }}outcome}}"}
          ]
        },
        {
          "id": 6,
          "title": "Holds",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 12, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "max by (reason) (machineguard_holds) > 0", "legendFormat": "{{ "{{" }}reason}}"}
          ]
        },
        {
          "id": 7,
          "title": "Time to heal, over 6 hours",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 20, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "s", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "histogram_quantile(0.5, sum by (le) (rate(machineguard_time_to_heal_seconds_bucket[6h])))", "legendFormat": "median"},
            {"refId": "B", "expr": "histogram_quantile(0.95, sum by (le) (rate(machineguard_time_to_heal_seconds_bucket[6h])))", "legendFormat": "95th percentile"}
          ]
        },
        {
          "id": 8,
          "title": "Cloud lookups",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 20, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "reqps", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (result) (rate(machineguard_cloud_calls_total[5m]))", "legendFormat": "{{ "{{" }}result}}"}
          ]
        },
        {
          "id": 9,
          "title": "Admission requests",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 28, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "reqps", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (webhook, verdict) (rate(machineguard_admission_requests_total[5m]))", "legendFormat": "{{ "{{" }}webhook}} {{ "{{" }}verdict}}"}
          ]
        },
        {
          "id": 10,
          "title": "Verdicts by rule in the last hour",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 28, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (rule, verdict) (increase(machineguard_admission_verdicts_total[1h])) > 0", "legendFormat": "{{ "{{" }}rule}} {{ "{{" }}verdict}}"}
          ]
        },
        {
          "id": 11,
          "title": "Findings on stored objects",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 36, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "max by (rule, action) (machineguard_findings) > 0", "legendFormat": "{{ "{{" }}rule}} {{ "{{" }}action}}"}
          ]
        },
        {
          "id": 12,
          "title": "Failures in the last hour",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 36, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (sink) (increase(machineguard_audit_failures_total[1h]))", "legendFormat": "audit {{ "{{" }}sink}}"},
            {"refId": "B", "expr": "sum(increase(machineguard_certificate_reload_failures_total[1h]))", "legendFormat": "certificate reload"},
            {"refId": "C", "expr": "sum by (controller) (increase(controller_runtime_reconcile_errors_total{job=\"machineguard\"}[1h]))", "legendFormat": "{{ "{{" }}controller}}"},
            {"refId": "D", "expr": "max by (kind) (max_over_time(machineguard_watch_stalled[1h])) > 0", "legendFormat": "stalled watch of {{ "{{" }}kind}}"},
            {"refId": "E", "expr": "max(max_over_time(machineguard_state_impaired[1h])) > 0", "legendFormat": "state unreadable or unsaved"}
          ]
        },
        {
          "id": 13,
          "title": "Resident memory",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 44, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "bytes", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "max by (instance) (process_resident_memory_bytes{job=\"machineguard\"})", "legendFormat": "{{ "{{" }}instance}}"}
          ]
        },
        {
          "id": 14,
          "title": "CPU, as a share of one core",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 44, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "percentunit", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (instance) (rate(process_cpu_seconds_total{job=\"machineguard\"}[5m]))", "legendFormat": "{{ "{{" }}instance}}"}
          ]
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    grafana_dashboard: "1"
  name: machineguard-dashboard
  namespace: machineguard
{{- end }}
{{- if eq .Values.monitoring "user-workload" "platform" }}
---
apiVersion: v1
data:
  machineguard.json: |
    {
      "uid": "machineguard",
      "title": "machineguard",
      "schemaVersion": 39,
      "refresh": "1m",
      "time": {"from": "now-24h", "to": "now"},
      "templating": {"list": [{"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"}]},
      "panels": [
        {
          "id": 15,
          "title": "Stranded pods",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 0, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum(max by (pool) (machineguard_stranded_pods))", "legendFormat": "all pools"},
            {"refId": "B", "expr": "max by (pool) (machineguard_stranded_pods) > 0", "legendFormat": "{{ "{{" }}pool}}"}
          ]
        },
        {
          "id": 16,
          "title": "Storms, and dead Machines that are in one or draining",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 0, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "max(machineguard_storms)", "legendFormat": "storms"},
            {"refId": "B", "expr": "max by (pool, state) (machineguard_down_machines) > 0", "legendFormat": "{{ "{{" }}pool}} {{ "{{" }}state}}"}
          ]
        },
        {
          "id": 1,
          "title": "Replicas up",
          "type": "singlestat",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 8, "w": 6, "h": 4},
          "span": 3,
          "format": "none",
          "targets": [
            {"refId": "A", "expr": "sum(up{job=\"machineguard\"})", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 2,
          "title": "Machines in trouble",
          "type": "singlestat",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 6, "y": 8, "w": 6, "h": 4},
          "span": 3,
          "format": "none",
          "targets": [
            {"refId": "A", "expr": "max(machineguard_troubled_machines)", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 3,
          "title": "Unsafe findings",
          "type": "singlestat",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 8, "w": 6, "h": 4},
          "span": 3,
          "format": "none",
          "targets": [
            {"refId": "A", "expr": "max(sum by (instance) (machineguard_findings{action=\"Deny\"})) or vector(0)", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 4,
          "title": "Certificate expires in",
          "type": "singlestat",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 18, "y": 8, "w": 6, "h": 4},
          "span": 3,
          "format": "s",
          "targets": [
            {"refId": "A", "expr": "min(machineguard_certificate_expiry_timestamp_seconds > 0) - time()", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 5,
          "title": "Repairs in the last hour",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 12, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (action, outcome) (increase(machineguard_repairs_total[1h]))", "legendFormat": "{{ "{{" }}action}} {{ "{{" }}outcome}}"}
          ]
        },
        {
          "id": 6,
          "title": "Holds",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 12, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "max by (reason) (machineguard_holds) > 0", "legendFormat": "{{ "{{" }}reason}}"}
          ]
        },
        {
          "id": 7,
          "title": "Time to heal, over 6 hours",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 20, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "s", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "histogram_quantile(0.5, sum by (le) (rate(machineguard_time_to_heal_seconds_bucket[6h])))", "legendFormat": "median"},
            {"refId": "B", "expr": "histogram_quantile(0.95, sum by (le) (rate(machineguard_time_to_heal_seconds_bucket[6h])))", "legendFormat": "95th percentile"}
          ]
        },
        {
          "id": 8,
          "title": "Cloud lookups",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 20, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "reqps", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (result) (rate(machineguard_cloud_calls_total[5m]))", "legendFormat": "{{ "{{" }}result}}"}
          ]
        },
        {
          "id": 9,
          "title": "Admission requests",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 28, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "reqps", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (webhook, verdict) (rate(machineguard_admission_requests_total[5m]))", "legendFormat": "{{ "{{" }}webhook}} {{ "{{" }}verdict}}"}
          ]
        },
        {
          "id": 10,
          "title": "Verdicts by rule in the last hour",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 28, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (rule, verdict) (increase(machineguard_admission_verdicts_total[1h])) > 0", "legendFormat": "{{ "{{" }}rule}} {{ "{{" }}verdict}}"}
          ]
        },
        {
          "id": 11,
          "title": "Findings on stored objects",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 36, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "max by (rule, action) (machineguard_findings) > 0", "legendFormat": "{{ "{{" }}rule}} {{ "{{" }}action}}"}
          ]
        },
        {
          "id": 12,
          "title": "Failures in the last hour",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 36, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "none", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (sink) (increase(machineguard_audit_failures_total[1h]))", "legendFormat": "audit {{ "{{" }}sink}}"},
            {"refId": "B", "expr": "sum(increase(machineguard_certificate_reload_failures_total[1h]))", "legendFormat": "certificate reload"},
            {"refId": "C", "expr": "sum by (controller) (increase(controller_runtime_reconcile_errors_total{job=\"machineguard\"}[1h]))", "legendFormat": "{{ "{{" }}controller}}"},
            {"refId": "D", "expr": "max by (kind) (max_over_time(machineguard_watch_stalled[1h])) > 0", "legendFormat": "stalled watch of {{ "{{" }}kind}}"},
            {"refId": "E", "expr": "max(max_over_time(machineguard_state_impaired[1h])) > 0", "legendFormat": "state unreadable or unsaved"}
          ]
        },
        {
          "id": 13,
          "title": "Resident memory",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 44, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "bytes", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "max by (instance) (process_resident_memory_bytes{job=\"machineguard\"})", "legendFormat": "{{ "{{" }}instance}}"}
          ]
        },
        {
          "id": 14,
          "title": "CPU, as a share of one core",
          "type": "graph",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 44, "w": 12, "h": 8},
          "span": 6,
          "legend": {"show": true},
          "yaxes": [{"format": "percentunit", "show": true}, {"show": false}],
          "targets": [
            {"refId": "A", "expr": "sum by (instance) (rate(process_cpu_seconds_total{job=\"machineguard\"}[5m]))", "legendFormat": "{{ "{{" }}instance}}"}
          ]
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    console.openshift.io/dashboard: "true"
  name: machineguard-dashboard
  namespace: openshift-config-managed
{{- end }}
{{- if eq .Values.cloud "aws" "openstack" "vsphere" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    config.openshift.io/inject-trusted-cabundle: "true"
  name: machineguard-trusted-ca
  namespace: machineguard
{{- end }}

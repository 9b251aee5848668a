{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: machineguard
{{- if eq .Values.monitoring "user-workload" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machineguard-metrics
  namespace: machineguard
{{- end }}

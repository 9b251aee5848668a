{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
{{- if eq .Values.monitoring "user-workload" }}
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "1"
    kubernetes.io/service-account.name: machineguard-metrics
  name: machineguard-metrics-token
  namespace: machineguard
type: kubernetes.io/service-account-token
{{- end }}

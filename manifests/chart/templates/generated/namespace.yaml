{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
    helm.sh/resource-policy: keep
    openshift.io/node-selector: ""
  labels:
    app.kubernetes.io/name: machineguard
    {{- if eq .Values.monitoring "platform" }}
    openshift.io/cluster-monitoring: "true"
    {{- end }}
    pod-security.kubernetes.io/audit: restricted
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  name: machineguard

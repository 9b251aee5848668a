{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: machineguard
subjects:
- kind: ServiceAccount
  name: machineguard
  namespace: machineguard
{{- if eq .Values.monitoring "user-workload" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machineguard-metrics
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: machineguard-metrics
subjects:
- kind: ServiceAccount
  name: machineguard-metrics
  namespace: machineguard
{{- end }}
{{- if eq .Values.cloud "aws" "baremetal" "openstack" "vsphere" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machineguard-release
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: machineguard-release
subjects:
- kind: ServiceAccount
  name: machineguard
  namespace: machineguard
{{- end }}

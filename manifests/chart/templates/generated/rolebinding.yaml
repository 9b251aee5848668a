{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: openshift-machine-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machineguard
subjects:
- kind: ServiceAccount
  name: machineguard
  namespace: machineguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: kube-node-lease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machineguard
subjects:
- kind: ServiceAccount
  name: machineguard
  namespace: machineguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machineguard
subjects:
- kind: ServiceAccount
  name: machineguard
  namespace: machineguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: machineguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machineguard
subjects:
- kind: ServiceAccount
  name: machineguard
  namespace: machineguard
{{- if eq .Values.monitoring "platform" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard-prometheus
  namespace: machineguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machineguard-prometheus
subjects:
- kind: ServiceAccount
  name: prometheus-k8s
  namespace: openshift-monitoring
{{- end }}
{{- if eq .Values.cloud "aws" "baremetal" "openstack" "vsphere" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard-release
  namespace: kube-node-lease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machineguard-release
subjects:
- kind: ServiceAccount
  name: machineguard
  namespace: machineguard
{{- end }}
{{- if eq .Values.cloud "baremetal" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard-hosts
  namespace: openshift-machine-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machineguard-hosts
subjects:
- kind: ServiceAccount
  name: machineguard
  namespace: machineguard
{{- end }}

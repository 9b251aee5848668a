{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  - pods
  verbs:
  - list
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - nodehealthchecks.remediation.medik8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - watch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - autoscaling.openshift.io
  resourceNames:
  - default
  resources:
  - clusterautoscalers
  verbs:
  - get
- apiGroups:
  - config.openshift.io
  resourceNames:
  - version
  resources:
  - clusterversions
  verbs:
  - get
- apiGroups:
  - machineguard.io
  resources:
  - guardpolicies
  verbs:
  - create
  - get
  - list
  - watch
- apiGroups:
  - machineguard.io
  resources:
  - guardpolicies/status
  verbs:
  - patch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
- apiGroups:
  - remediation.medik8s.io
  resources:
  - nodehealthchecks
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: machineguard
    rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"
  name: machineguard-reader
rules:
- apiGroups:
  - machineguard.io
  resources:
  - guardpolicies
  - historyentries
  - rejections
  - repairs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - metal3.io
  resources:
  - baremetalhosts
  verbs:
  - list
{{- if eq .Values.monitoring "user-workload" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machineguard-metrics
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
{{- end }}
{{- if eq .Values.cloud "aws" "baremetal" "openstack" "vsphere" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machineguard-release
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - delete
- apiGroups:
  - ""
  resources:
  - pods/status
  verbs:
  - patch
- apiGroups:
  - storage.k8s.io
  resources:
  - volumeattachments
  verbs:
  - list
  - delete
{{- end }}

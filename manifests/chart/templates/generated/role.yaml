{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: default
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: kube-node-lease
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: machineguard
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - machineguard
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: openshift-machine-api
rules:
- apiGroups:
  - ""
  resourceNames:
  - machineguard-state
  resources:
  - configmaps
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - machine.openshift.io
  resources:
  - machinehealthchecks
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - machine.openshift.io
  resources:
  - machines
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - machine.openshift.io
  resources:
  - machinesets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - machineguard.io
  resources:
  - historyentries
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
- apiGroups:
  - machineguard.io
  resources:
  - rejections
  verbs:
  - create
  - delete
  - get
  - list
  - update
- apiGroups:
  - machineguard.io
  resources:
  - repairs
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
{{- if eq .Values.monitoring "platform" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machineguard-prometheus
  namespace: machineguard
rules:
- apiGroups:
  - ""
  resources:
  - endpoints
  - pods
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
{{- end }}
{{- if eq .Values.cloud "aws" "baremetal" "openstack" "vsphere" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machineguard-release
  namespace: kube-node-lease
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - list
{{- end }}
{{- if eq .Values.cloud "baremetal" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machineguard-hosts
  namespace: openshift-machine-api
rules:
- apiGroups:
  - metal3.io
  resources:
  - baremetalhosts
  verbs:
  - get
  - list
{{- if .Values.fencing }}
- apiGroups:
  - metal3.io
  resources:
  - baremetalhosts
  verbs:
  - patch
{{- end }}
{{- end }}

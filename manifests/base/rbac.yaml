---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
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
kind: Role
metadata:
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

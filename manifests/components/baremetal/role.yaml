# A host is read when its Machine is in trouble, and all are listed when a fence ends. The fencing component adds patch.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machineguard-hosts
  namespace: openshift-machine-api
rules:
- {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard-hosts
  namespace: openshift-machine-api
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machineguard-hosts}
subjects:
- {kind: ServiceAccount, name: machineguard, namespace: machineguard}

# What releasing a dead Node's workload needs: see docs/repair.md. It comes only with a cloud, because it takes proof.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machineguard-release
rules:
- {apiGroups: [""], resources: [pods], verbs: [delete]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machineguard-release
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machineguard-release}
subjects:
- {kind: ServiceAccount, name: machineguard, namespace: machineguard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machineguard-release
  namespace: kube-node-lease
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard-release
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machineguard-release}
subjects:
- {kind: ServiceAccount, name: machineguard, namespace: machineguard}

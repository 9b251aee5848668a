# The roles are in rbac.yaml, which is generated from markers in the code.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machineguard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machineguard}
subjects:
- {kind: ServiceAccount, name: machineguard, namespace: machineguard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard
  namespace: openshift-machine-api
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machineguard}
subjects:
- {kind: ServiceAccount, name: machineguard, namespace: machineguard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machineguard}
subjects:
- {kind: ServiceAccount, name: machineguard, namespace: machineguard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machineguard}
subjects:
- {kind: ServiceAccount, name: machineguard, namespace: machineguard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard
  namespace: machineguard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machineguard}
subjects:
- {kind: ServiceAccount, name: machineguard, namespace: machineguard}

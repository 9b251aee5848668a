# Lets the platform's Prometheus find the pods and reach their metrics port.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machineguard-prometheus
  namespace: machineguard
rules:
- {apiGroups: [""], resources: [endpoints, pods, services], verbs: [get, list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machineguard-prometheus
  namespace: machineguard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machineguard-prometheus}
subjects:
- {kind: ServiceAccount, name: prometheus-k8s, namespace: openshift-monitoring}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: machineguard-prometheus
  namespace: machineguard
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: machineguard}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: openshift-monitoring}
    ports: [{port: 8443, protocol: TCP}]

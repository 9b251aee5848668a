apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: machineguard
  namespace: machineguard
spec:
  maxUnavailable: 1
  # Otherwise two broken replicas would block the control plane's drains, and so the cluster's upgrade.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: machineguard}

apiVersion: v1
kind: Namespace
metadata:
  name: machineguard
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/audit: restricted
    pod-security.kubernetes.io/warn: restricted
  annotations:
    # A cluster-wide default node selector would keep the pods off the control plane.
    openshift.io/node-selector: ""

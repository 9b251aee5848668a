apiVersion: v1
kind: ServiceAccount
metadata:
  name: machineguard
  namespace: machineguard

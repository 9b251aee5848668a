apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: machineguard
  namespace: machineguard
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: machineguard}
  endpoints:
  - port: metrics
    interval: 30s
    scheme: https
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      serverName: machineguard.machineguard.svc
      ca:
        secret: {name: machineguard-serving-cert, key: ca.crt}

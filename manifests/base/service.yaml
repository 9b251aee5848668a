apiVersion: v1
kind: Service
metadata:
  name: machineguard
  namespace: machineguard
spec:
  selector: {app.kubernetes.io/name: machineguard}
  ports:
  - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
  - {name: metrics, port: 8443, targetPort: metrics, protocol: TCP}

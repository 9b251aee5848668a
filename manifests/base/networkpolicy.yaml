# The API server calls from the host network, which no pod selector matches, so the webhook's port is open to all.
# Egress is not limited: the addresses of the API server, the cloud and a proxy differ in every cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: machineguard
  namespace: machineguard
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: machineguard}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 9443, protocol: TCP}]

# The network operator fills in ca-bundle.crt with the CAs that the cluster trusts, the proxy's among them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: machineguard-trusted-ca
  namespace: machineguard
  labels: {config.openshift.io/inject-trusted-cabundle: "true"}

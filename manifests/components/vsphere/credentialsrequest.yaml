# This yields a copy of the cluster's own vCenter account, with all its privileges. docs/install.md says how to use a lesser one.
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: machineguard
  # Not the operator's namespace: a request that fails there makes the operator Degraded, which blocks upgrades.
  namespace: machineguard
spec:
  secretRef: {name: machineguard-cloud-credentials, namespace: machineguard}
  serviceAccountNames: [machineguard]
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: VSphereProviderSpec

apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: machineguard
  namespace: openshift-cloud-credential-operator
spec:
  secretRef: {name: machineguard-cloud-credentials, namespace: machineguard}
  serviceAccountNames: [machineguard]
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: OpenStackProviderSpec

# Keep this file alone in its folder: ccoctl takes every YAML file there for a request.
# In passthrough mode the operator ignores the statement, and copies the cluster's root keys.
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: machineguard
  # Not the operator's namespace: a request that fails there makes the operator Degraded, which blocks upgrades.
  namespace: machineguard
  # The fencing component selects it by this.
  labels: {machineguard.io/cloud: aws}
spec:
  secretRef: {name: machineguard-cloud-credentials, namespace: machineguard}
  serviceAccountNames: [machineguard]
  # Given an stsIAMRoleARN, the operator would otherwise name the pod's ordinary token, whose audience STS refuses.
  cloudTokenPath: /var/run/secrets/openshift/serviceaccount/token
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AWSProviderSpec
    statementEntries:
    # EC2 cannot limit this action to some resources.
    - {effect: Allow, action: ["ec2:DescribeInstances"], resource: "*"}

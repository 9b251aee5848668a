# Asks for the permission to switch instances off and on: see docs/install.md. List it after a cloud's component.
# OpenStack's request is left as it is. It yields the cluster's own credential, which may stop servers already.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
- ../../parts/cloud-kind
patches:
- target: {kind: CredentialsRequest, name: machineguard, annotationSelector: cloud-kind=AWSProviderSpec}
  patch: |-
    # To learn whether a stop would erase an instance store. EC2 cannot limit this action to some resources.
    - op: add
      path: /spec/providerSpec/statementEntries/-
      value: {effect: Allow, action: ["ec2:DescribeInstanceTypes"], resource: "*"}
    # Only a tag marks the cluster's instances, and its key holds the cluster's name, which is not known here.
    - op: add
      path: /spec/providerSpec/statementEntries/-
      value: {effect: Allow, action: ["ec2:StopInstances", "ec2:StartInstances"], resource: "*"}
- target: {kind: CredentialsRequest, name: machineguard}
  patch: |-
    - {op: remove, path: /metadata/annotations/cloud-kind}

# Asks for the permission to switch instances off and on: see docs/install.md. List it after a cloud's component.
# The requests of OpenStack and vSphere are left as they are. They yield the cluster's own account, which has it already.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: CredentialsRequest, name: machineguard, labelSelector: machineguard.io/cloud=aws}
  patch: |-
    # To learn whether a stop would erase an instance store. EC2 cannot limit this action to some resources.
    - op: add
      path: /spec/providerSpec/statementEntries/-
      value: {effect: Allow, action: ["ec2:DescribeInstanceTypes"], resource: "*"}
    # Only a tag marks the cluster's instances, and its key holds the cluster's name, which is not known here.
    - op: add
      path: /spec/providerSpec/statementEntries/-
      value: {effect: Allow, action: ["ec2:StopInstances", "ec2:StartInstances"], resource: "*"}
- target: {kind: Role, name: machineguard-hosts}
  patch: |-
    # RBAC cannot limit this to one annotation.
    - op: add
      path: /rules/-
      value: {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [patch]}
# This changes nothing. Without a cloud's component before it, it fails the build with "nothing selected by ClusterRole".
replacements:
- source: {kind: ClusterRole, name: machineguard-release, fieldPath: metadata.name}
  targets:
  - select: {kind: ClusterRoleBinding, name: machineguard-release}
    fieldPaths: [roleRef.name]

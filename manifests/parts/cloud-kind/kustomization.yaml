# A patch cannot select by a field, so this copies the request's kind of cloud to an annotation. Remove that after use.
# Without a cloud's component before it, the build fails with "nothing selected by CredentialsRequest".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
replacements:
- source: {kind: CredentialsRequest, name: machineguard, fieldPath: spec.providerSpec.kind}
  targets:
  - select: {kind: CredentialsRequest, name: machineguard}
    fieldPaths: [metadata.annotations.cloud-kind]
    options: {create: true}

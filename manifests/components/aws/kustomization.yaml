apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
- ../../parts/credentials
resources:
- credentials/credentialsrequest.yaml
patches:
- target: {kind: Deployment, name: machineguard}
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --cloud=aws}
    # Clusters that use STS exchange this token for the role.
    - op: add
      path: /spec/template/spec/containers/0/volumeMounts/-
      value: {name: web-identity, mountPath: /var/run/secrets/openshift/serviceaccount, readOnly: true}
    - op: add
      path: /spec/template/spec/volumes/-
      value:
        name: web-identity
        projected:
          sources:
          - serviceAccountToken: {audience: openshift, path: token, expirationSeconds: 3600}

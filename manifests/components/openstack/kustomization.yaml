apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
- ../../parts/credentials
resources:
- credentialsrequest.yaml
patches:
- target: {kind: Deployment, name: machineguard}
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --cloud=openstack}

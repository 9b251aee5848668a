# What the components of the clouds that need credentials share.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
- ../cloud
resources:
- trusted-ca.yaml
patches:
- target: {kind: Deployment, name: machineguard}
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --cloud-credentials=/etc/machineguard/cloud}
    # For a proxy and private endpoints: see docs/clouds.md.
    - op: add
      path: /spec/template/spec/containers/0/envFrom
      value: [{configMapRef: {name: machineguard-cloud-env, optional: true}}]
    - op: add
      path: /spec/template/spec/containers/0/volumeMounts/-
      value: {name: cloud, mountPath: /etc/machineguard/cloud, readOnly: true}
    # All optional, because admission and most repairs must not wait for them.
    - op: add
      path: /spec/template/spec/volumes/-
      value:
        name: cloud
        projected:
          sources:
          - configMap: {name: machineguard-trusted-ca, optional: true}
          - configMap: {name: machineguard-cloud-ca, optional: true}
          - secret: {name: machineguard-cloud-credentials, optional: true}

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
- certificates.yaml
patches:
- patch: |-
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: machineguard
      annotations:
        cert-manager.io/inject-ca-from: machineguard/machineguard-serving-cert
- patch: |-
    apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: machineguard
      annotations:
        cert-manager.io/inject-ca-from: machineguard/machineguard-serving-cert

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
patches:
- patch: |-
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: machineguard
      annotations:
        service.beta.openshift.io/inject-cabundle: "true"
- patch: |-
    apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: machineguard
      annotations:
        service.beta.openshift.io/inject-cabundle: "true"
- patch: |-
    apiVersion: v1
    kind: Service
    metadata:
      name: machineguard
      namespace: machineguard
      annotations:
        service.beta.openshift.io/serving-cert-secret-name: machineguard-serving-cert

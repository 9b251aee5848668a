{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "1"
    {{- if eq .Values.certificates "cert-manager" }}
    cert-manager.io/inject-ca-from: machineguard/machineguard-serving-cert
    {{- end }}
    {{- if eq .Values.certificates "service-ca" }}
    service.beta.openshift.io/inject-cabundle: "true"
    {{- end }}
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: machineguard
      namespace: machineguard
      path: /mutate-machinehealthcheck
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: '!(''system:serviceaccounts:openshift-cluster-version'' in request.?userInfo.?groups.orValue([]))'
    name: not-an-upgrade
  - expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec ||
      ['machineguard.io/waive', 'machineguard.io/waive-reason'].exists(k, object.metadata.?annotations[?k]
      != oldObject.metadata.?annotations[?k])
    name: spec-or-waiver-changes
  name: mutate-machinehealthcheck.machineguard.io
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: openshift-machine-api
  rules:
  - apiGroups:
    - machine.openshift.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - machinehealthchecks
    scope: Namespaced
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: machineguard
      namespace: machineguard
      path: /mutate-machine
      port: 443
  failurePolicy: Ignore
  name: mutate-machine.machineguard.io
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: openshift-machine-api
  rules:
  - apiGroups:
    - machine.openshift.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    resources:
    - machines
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 3

{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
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
      path: /validate-machinehealthcheck
      port: 443
  failurePolicy: Fail
  matchConditions:
  - expression: '!(''system:serviceaccounts:openshift-cluster-version'' in request.?userInfo.?groups.orValue([]))'
    name: not-an-upgrade
  - expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec ||
      ['machineguard.io/waive', 'machineguard.io/waive-reason'].exists(k, object.metadata.?annotations[?k]
      != oldObject.metadata.?annotations[?k])
    name: spec-or-waiver-changes
  name: validate-machinehealthcheck.machineguard.io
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
      path: /validate-machineset
      port: 443
  failurePolicy: Ignore
  name: validate-machineset.machineguard.io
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
    - machinesets
    - machinesets/scale
    scope: Namespaced
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: machineguard
      namespace: machineguard
      path: /validate-machine-delete
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: request.?userInfo.?username.orValue('') == 'system:serviceaccount:openshift-machine-api:machine-api-controllers'
    name: the-stock-controllers
  name: validate-machine-delete.machineguard.io
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: openshift-machine-api
  rules:
  - apiGroups:
    - machine.openshift.io
    apiVersions:
    - v1beta1
    operations:
    - DELETE
    resources:
    - machines
    scope: Namespaced
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: machineguard
      namespace: machineguard
      path: /validate-annotations
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: request.?userInfo.?username.orValue('') != 'system:serviceaccount:machineguard:machineguard'
    name: not-ourselves
  - expression: request.kind.kind == 'GuardPolicy' || object.metadata.?annotations.orValue({}).exists(k,
      k.matches('(?i)^[^/]*(guard|gaurd|gard|gurad)') && !oldObject.metadata.?annotations[?k].hasValue())
      || ['machineguard.io/approve', 'machineguard.io/hands-off', 'machineguard.io/hands-off-until',
      'cluster.x-k8s.io/paused'].exists(k, object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])
      || size(object.?spec.?taints.orValue([]).filter(t, t.key == 'node.kubernetes.io/out-of-service'))
      != size(oldObject.?spec.?taints.orValue([]).filter(t, t.key == 'node.kubernetes.io/out-of-service'))
    name: someone-steps-in
  name: validate-annotations.machineguard.io
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: openshift-machine-api
  rules:
  - apiGroups:
    - machine.openshift.io
    apiVersions:
    - v1beta1
    operations:
    - UPDATE
    resources:
    - machines
    - machinehealthchecks
    scope: Namespaced
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - nodes
    scope: Cluster
  - apiGroups:
    - machineguard.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - guardpolicies
    scope: Cluster
  sideEffects: NoneOnDryRun
  timeoutSeconds: 1

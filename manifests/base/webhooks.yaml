# Only the first webhook fails closed. Its matchConditions run inside the API server, so with machineguard down the
# cluster can still upgrade and a health check can still be paused. An error in one of them rejects the request, which
# is why every field in them is optional. No webhook sees a status, or a person's DELETE of a Machine or a health check.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: machineguard
webhooks:
- name: validate-machinehealthcheck.machineguard.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: machineguard, name: machineguard, port: 443, path: /validate-machinehealthcheck}
  failurePolicy: Fail
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: openshift-machine-api}
  rules:
  - apiGroups: [machine.openshift.io]
    apiVersions: [v1beta1]
    operations: [CREATE, UPDATE]
    resources: [machinehealthchecks]
    scope: Namespaced
  matchConditions:
  - name: not-an-upgrade
    expression: >-
      !('system:serviceaccounts:openshift-cluster-version' in request.?userInfo.?groups.orValue([]))
  - name: spec-or-waiver-changes
    expression: >-
      request.operation != 'UPDATE' || object.?spec != oldObject.?spec ||
      ['machineguard.io/waive', 'machineguard.io/waive-reason'].exists(k,
      object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])
- name: validate-machineset.machineguard.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: machineguard, name: machineguard, port: 443, path: /validate-machineset}
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: openshift-machine-api}
  rules:
  - apiGroups: [machine.openshift.io]
    apiVersions: [v1beta1]
    operations: [CREATE, UPDATE]
    resources: [machinesets, machinesets/scale]
    scope: Namespaced
- name: validate-machine-delete.machineguard.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: machineguard, name: machineguard, port: 443, path: /validate-machine-delete}
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: openshift-machine-api}
  rules:
  - apiGroups: [machine.openshift.io]
    apiVersions: [v1beta1]
    operations: [DELETE]
    resources: [machines]
    scope: Namespaced
  matchConditions:
  - name: the-stock-controllers
    expression: >-
      request.?userInfo.?username.orValue('') == 'system:serviceaccount:openshift-machine-api:machine-api-controllers'
# This one only warns, and records who steps in. It is called for the GuardPolicy, and otherwise only when someone adds an
# annotation that may be meant for machineguard, or changes an approval, a hands-off, a pause or the out-of-service taint.
- name: validate-annotations.machineguard.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: machineguard, name: machineguard, port: 443, path: /validate-annotations}
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 1
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: openshift-machine-api}
  rules:
  - {apiGroups: [machine.openshift.io], apiVersions: [v1beta1], operations: [UPDATE], resources: [machines, machinehealthchecks], scope: Namespaced}
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes], scope: Cluster}
  - {apiGroups: [machineguard.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE, DELETE], resources: [guardpolicies], scope: Cluster}
  matchConditions:
  - name: not-ourselves
    expression: >-
      request.?userInfo.?username.orValue('') != 'system:serviceaccount:machineguard:machineguard'
  - name: someone-steps-in
    expression: >-
      request.kind.kind == 'GuardPolicy' ||
      object.metadata.?annotations.orValue({}).exists(k, k.matches('(?i)^[^/]*(guard|gaurd|gard|gurad)') &&
      !oldObject.metadata.?annotations[?k].hasValue()) ||
      ['machineguard.io/approve', 'machineguard.io/hands-off', 'machineguard.io/hands-off-until', 'cluster.x-k8s.io/paused'].exists(k,
      object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]) ||
      size(object.?spec.?taints.orValue([]).filter(t, t.key == 'node.kubernetes.io/out-of-service')) !=
      size(oldObject.?spec.?taints.orValue([]).filter(t, t.key == 'node.kubernetes.io/out-of-service'))
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: machineguard
webhooks:
- name: mutate-machinehealthcheck.machineguard.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: machineguard, name: machineguard, port: 443, path: /mutate-machinehealthcheck}
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: openshift-machine-api}
  rules:
  - apiGroups: [machine.openshift.io]
    apiVersions: [v1beta1]
    operations: [CREATE, UPDATE]
    resources: [machinehealthchecks]
    scope: Namespaced
  matchConditions:
  - name: not-an-upgrade
    expression: >-
      !('system:serviceaccounts:openshift-cluster-version' in request.?userInfo.?groups.orValue([]))
  - name: spec-or-waiver-changes
    expression: >-
      request.operation != 'UPDATE' || object.?spec != oldObject.?spec ||
      ['machineguard.io/waive', 'machineguard.io/waive-reason'].exists(k,
      object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])
- name: mutate-machine.machineguard.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: machineguard, name: machineguard, port: 443, path: /mutate-machine}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 3
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: openshift-machine-api}
  rules:
  - apiGroups: [machine.openshift.io]
    apiVersions: [v1beta1]
    operations: [CREATE]
    resources: [machines]
    scope: Namespaced

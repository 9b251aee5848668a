# The monitoring component for the service-ca overlay, whose Secret has no ca.crt.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
- ../monitoring
patches:
- target: {kind: ServiceMonitor, name: machineguard}
  patch: |-
    - op: replace
      path: /spec/endpoints/0/tlsConfig/ca
      value:
        configMap: {name: openshift-service-ca.crt, key: service-ca.crt}

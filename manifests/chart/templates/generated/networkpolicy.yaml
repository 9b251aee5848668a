{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: machineguard
spec:
  ingress:
  - ports:
    - port: 9443
      protocol: TCP
  podSelector:
    matchLabels:
      app.kubernetes.io/name: machineguard
  policyTypes:
  - Ingress
{{- if eq .Values.monitoring "user-workload" "platform" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: machineguard-prometheus
  namespace: machineguard
spec:
  ingress:
  -
    from:
    -
      namespaceSelector:
        matchLabels:
          {{- if eq .Values.monitoring "user-workload" }}
          kubernetes.io/metadata.name: openshift-user-workload-monitoring
          {{- end }}
          {{- if eq .Values.monitoring "platform" }}
          kubernetes.io/metadata.name: openshift-monitoring
          {{- end }}
    ports:
    - port: 8443
      protocol: TCP
  podSelector:
    matchLabels:
      app.kubernetes.io/name: machineguard
  policyTypes:
  - Ingress
{{- end }}

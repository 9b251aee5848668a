{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
{{- if eq .Values.monitoring "user-workload" "platform" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: machineguard
  namespace: machineguard
spec:
  endpoints:
  -
    {{- if eq .Values.monitoring "user-workload" }}
    authorization:
      credentials:
        key: token
        name: machineguard-metrics-token
    {{- end }}
    {{- if eq .Values.monitoring "platform" }}
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    {{- end }}
    interval: 30s
    port: metrics
    scheme: https
    tlsConfig:
      ca:
        {{- if eq .Values.certificates "service-ca" }}
        configMap:
          key: service-ca.crt
          name: openshift-service-ca.crt
        {{- end }}
        {{- if eq .Values.certificates "cert-manager" }}
        secret:
          key: ca.crt
          name: machineguard-serving-cert
        {{- end }}
      serverName: machineguard.machineguard.svc
  selector:
    matchLabels:
      app.kubernetes.io/name: machineguard
{{- end }}

{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: v1
kind: Service
metadata:
  {{- if eq .Values.certificates "service-ca" }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: machineguard-serving-cert
  {{- end }}
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: machineguard
spec:
  ports:
  - name: webhook
    port: 443
    protocol: TCP
    targetPort: webhook
  - name: metrics
    port: 8443
    protocol: TCP
    targetPort: metrics
  selector:
    app.kubernetes.io/name: machineguard

{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
{{- if eq .Values.certificates "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: machineguard-self-signed
  namespace: machineguard
spec:
  selfSigned: {}
{{- end }}
{{- if eq .Values.certificates "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: machineguard-ca
  namespace: machineguard
spec:
  ca:
    secretName: machineguard-ca
{{- end }}

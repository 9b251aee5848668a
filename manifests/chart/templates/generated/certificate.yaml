{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
{{- if eq .Values.certificates "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: machineguard-ca
  namespace: machineguard
spec:
  commonName: machineguard-ca
  duration: 87600h0m0s
  isCA: true
  issuerRef:
    group: cert-manager.io
    kind: Issuer
    name: machineguard-self-signed
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
    size: 256
  renewBefore: 8760h0m0s
  secretName: machineguard-ca
  usages:
  - digital signature
  - cert sign
{{- end }}
{{- if eq .Values.certificates "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: machineguard-serving-cert
  namespace: machineguard
spec:
  dnsNames:
  - machineguard.machineguard.svc
  duration: 2160h0m0s
  issuerRef:
    group: cert-manager.io
    kind: Issuer
    name: machineguard-ca
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
    size: 256
  renewBefore: 720h0m0s
  secretName: machineguard-serving-cert
  usages:
  - digital signature
  - server auth
{{- end }}

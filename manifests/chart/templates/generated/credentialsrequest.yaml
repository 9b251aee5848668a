{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
{{- if eq .Values.cloud "aws" "openstack" "vsphere" }}
---
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  {{- if eq .Values.cloud "aws" }}
  labels:
    machineguard.io/cloud: aws
  {{- end }}
  name: machineguard
  namespace: machineguard
spec:
  {{- if eq .Values.cloud "aws" }}
  cloudTokenPath: /var/run/secrets/openshift/serviceaccount/token
  {{- end }}
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    {{- if eq .Values.cloud "aws" }}
    kind: AWSProviderSpec
    {{- end }}
    {{- if eq .Values.cloud "openstack" }}
    kind: OpenStackProviderSpec
    {{- end }}
    {{- if eq .Values.cloud "vsphere" }}
    kind: VSphereProviderSpec
    {{- end }}
    {{- if eq .Values.cloud "aws" }}
    statementEntries:
    - action:
      - ec2:DescribeInstances
      effect: Allow
      resource: '*'
    {{- if .Values.fencing }}
    - action:
      - ec2:DescribeInstanceTypes
      effect: Allow
      resource: '*'
    {{- end }}
    {{- if .Values.fencing }}
    - action:
      - ec2:StopInstances
      - ec2:StartInstances
      effect: Allow
      resource: '*'
    {{- end }}
    {{- end }}
  secretRef:
    name: machineguard-cloud-credentials
    namespace: machineguard
  serviceAccountNames:
  - machineguard
{{- end }}

{{- if and .Values.fencing (eq .Values.cloud "none") }}
{{- fail "fencing needs a cloud that can switch instances off: set cloud to your platform" }}
{{- end }}

{{- /* A lookup finds nothing under `helm template`, so these hold only against a cluster. */}}
{{- if lookup "v1" "Namespace" "" "openshift-machine-api" }}

{{- if and (semverCompare "<4.0.0-0" .Capabilities.HelmVersion.Version) (not (lookup "v1" "Namespace" "" .Release.Namespace)) }}
{{- fail "Helm 3 cannot both create and own a namespace: run `oc create namespace machineguard`, and add --take-ownership" }}
{{- end }}

{{- if .Capabilities.APIVersions.Has "cloudcredential.openshift.io/v1" }}
{{- if lookup "cloudcredential.openshift.io/v1" "CredentialsRequest" "openshift-cloud-credential-operator" "machineguard" }}
{{- fail "an older install left a CredentialsRequest that can block OpenShift upgrades: run manifests/remove-old-request.sh first" }}
{{- end }}
{{- end }}

{{- end }}

#!/usr/bin/env bash
# Usage: deploy.sh IMAGE OVERLAY [COMPONENT...]
# Applies an overlay and its components with the given image, and waits until the pods are ready.
set -euo pipefail

oc=${OC:-oc}
manifests=$(cd "$(dirname "$0")" && pwd)
fail() { echo "deploy: $*" >&2; exit 1; }
choices() { (cd "$manifests/$1" && echo *); }

[[ $# -ge 2 ]] || fail "usage: deploy.sh IMAGE OVERLAY [COMPONENT...]"
image=$1 overlay=$2
shift 2
[[ $image =~ ^[a-zA-Z0-9][a-zA-Z0-9._:/@-]*$ ]] || fail "'$image' is not an image reference"
[[ -f $manifests/overlays/$overlay/kustomization.yaml ]] || fail "no overlay '$overlay'; there are: $(choices overlays)"

needs=(machine.openshift.io/v1beta1) components=() clouds=0
if [[ $overlay == cert-manager ]]; then needs+=(cert-manager.io/v1); fi
for component; do
  [[ -f $manifests/components/$component/kustomization.yaml ]] || fail "no component '$component'; there are: $(choices components)"
  case $component in
    aws | openstack) needs+=(cloudcredential.openshift.io/v1) clouds=$((clouds + 1)) ;;
    monitoring*)
      needs+=(monitoring.coreos.com/v1) component=monitoring
      if [[ $overlay == service-ca ]]; then component=monitoring-service-ca; fi
      ;;
  esac
  components+=("manifests/components/$component")
done
((clouds <= 1)) || fail "choose one cloud"

# Half an installation would refuse every MachineHealthCheck, so look before applying anything.
served=$("$oc" api-versions)
for api in "${needs[@]}"; do
  grep -qxF "$api" <<<"$served" || fail "the cluster does not serve $api, so nothing was applied; see docs/install.md"
done

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
cp -R "$manifests" "$dir/manifests"
cat >"$dir/kustomization.yaml" <<EOF
resources: [manifests/overlays/$overlay]
components: [$(IFS=,; echo "${components[*]:-}")]
patches:
- target: {kind: Deployment, name: machineguard}
  patch: '[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "$image"}]'
EOF
"$oc" apply -k "$dir"
"$oc" -n machineguard rollout status deployment/machineguard --timeout=5m ||
  fail "the pods are not ready; 'machineguard status' says why, and 'make undeploy' removes everything"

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

needs=(machine.openshift.io/v1beta1) components=() clouds=0 monitors=0 fencing= credentials=
if [[ $overlay == cert-manager ]]; then needs+=(cert-manager.io/v1); fi
for component; do
  [[ -f $manifests/components/$component/kustomization.yaml ]] || fail "no component '$component'; there are: $(choices components)"
  # What a component holds says whether it is a cloud's, and which APIs it needs.
  has() { grep -rqF -- "$1" "$manifests/components/$component"; }
  if has --cloud=; then clouds=$((clouds + 1)); fi
  if has 'apiVersion: cloudcredential.openshift.io/v1'; then needs+=(cloudcredential.openshift.io/v1) credentials=yes; fi
  if has --cloud=baremetal; then needs+=(metal3.io/v1alpha1); fi
  case $component in
    fencing)
      fencing=yes
      continue
      ;;
    *monitoring*)
      needs+=(monitoring.coreos.com/v1) monitors=$((monitors + 1)) component=${component%-service-ca}
      if [[ $overlay == service-ca ]]; then component+=-service-ca; fi
      ;;
  esac
  components+=("manifests/components/$component")
done
((clouds <= 1)) || fail "choose one cloud"
((monitors <= 1)) || fail "choose one of user-monitoring and monitoring"
if [[ $fencing ]]; then
  ((clouds)) || fail "fencing needs a cloud that can switch instances off: add your platform's component"
  # It changes the cloud's request or role, so it comes last.
  components+=(manifests/components/fencing)
fi

# Half an installation would refuse every MachineHealthCheck, so look before applying anything.
version=$("$oc" get --raw /version)
[[ $version =~ \"gitVersion\":\ *\"v1\.([0-9]+) ]] || fail "cannot read the cluster's version from: $version"
((BASH_REMATCH[1] >= 30)) ||
  fail "this is Kubernetes 1.${BASH_REMATCH[1]}, and machineguard needs 1.30 (OpenShift 4.17) or later, so nothing was applied"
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
"$oc" kustomize "$dir" >"$dir/all.yaml"
OC=$oc "$manifests/remove-old-request.sh"
"$oc" apply -f "$dir/all.yaml"

# Before OpenShift 4.19 the credentials lack the cloud's own CA, and a pod cannot mount it from another namespace.
if [[ $credentials ]]; then
  "$oc" get --ignore-not-found -n openshift-config configmap cloud-provider-config -o 'jsonpath={.data.ca-bundle\.pem}' >"$dir/ca-bundle.pem"
fi
if [[ -s $dir/ca-bundle.pem ]]; then
  "$oc" create -n machineguard configmap machineguard-cloud-ca --from-file="$dir/ca-bundle.pem" --dry-run=client -o yaml |
    "$oc" apply --server-side --force-conflicts -f -
fi

"$oc" -n machineguard rollout status deployment/machineguard --timeout=5m ||
  fail "the pods are not ready; 'machineguard status' says why, and 'make undeploy' removes everything"

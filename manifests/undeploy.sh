#!/usr/bin/env bash
# Removes what any overlay and component installs.
set -euo pipefail

oc=${OC:-oc}
manifests=$(dirname "$0")

# The webhooks go first: without pods behind them they would refuse every MachineHealthCheck.
"$oc" delete --ignore-not-found validatingwebhookconfiguration,mutatingwebhookconfiguration machineguard

# The pods stop while they still have their permissions, so that no repair is cut in half.
"$oc" delete --ignore-not-found -n machineguard deployment machineguard --cascade=foreground --timeout=2m ||
  echo "undeploy: a pod has not stopped; going on" >&2

served=$("$oc" api-versions)
if grep -qxF cloudcredential.openshift.io/v1 <<<"$served"; then
  # Older versions kept the request in the operator's namespace.
  for namespace in machineguard openshift-cloud-credential-operator; do
    "$oc" delete --ignore-not-found -n "$namespace" credentialsrequests.cloudcredential.openshift.io machineguard --timeout=2m
  done
fi
"$oc" delete --ignore-not-found -n openshift-machine-api configmap machineguard-state
"$oc" delete --ignore-not-found -n openshift-config-managed configmap machineguard-dashboard
"$oc" delete --ignore-not-found clusterrolebinding,clusterrole machineguard-metrics machineguard-release
"$oc" delete --ignore-not-found -n kube-node-lease rolebinding,role machineguard-release
"$oc" delete --ignore-not-found -n openshift-machine-api rolebinding,role machineguard-hosts

# Everything else is in the base or goes with its namespace.
"$oc" delete --ignore-not-found -k "$manifests/base" --timeout=5m

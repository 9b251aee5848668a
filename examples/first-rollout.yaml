# For the first days on a cluster: report everything and repair nothing.
#
# Only a value that the stock controller cannot read is still denied. Every other denial becomes a warning and an audit
# line, and every repair becomes a Repair with the outcome Observed. With both modes set, no deletion by a health check
# is refused either. Read them before you remove this spec:
#
#   oc get guardpolicy cluster -o yaml
#   oc get repairs -n openshift-machine-api
apiVersion: machineguard.io/v1alpha1
kind: GuardPolicy
metadata:
  name: cluster
spec:
  admission:
    mode: Warn
  repair:
    mode: Observe

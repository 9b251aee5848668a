# Every field that commit a8b0b1a added.
apiVersion: machineguard.io/v1alpha1
kind: GuardPolicy
metadata: {name: cluster}
spec:
  repair: {delay: 1s, rebootGrace: 1h, joinTimeout: 40m, healthCheckDeletes: Guard, release: Proved}
  pools:
  - name: observed
    selector:
      matchLabels: {machine.openshift.io/cluster-api-machineset: observed}
      matchExpressions: [{key: machine.openshift.io/cluster-api-machine-role, operator: In, values: [worker]}]
    drain: {timeout: 2h, unreachableTimeout: 10m}
    repair:
      {mode: Observe, delay: 2s, rebootGrace: 1h, backoff: {initial: 2s, max: 1h}, maxInFlight: 2, orphanNodeAfter: 1h,
       healthCheckDeletes: Refuse, joinTimeout: 1h, release: Never}

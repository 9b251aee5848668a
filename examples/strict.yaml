# For a cluster on which a needless replacement costs more than a slow one.
apiVersion: machineguard.io/v1alpha1
kind: GuardPolicy
metadata:
  name: cluster
spec:
  admission:
    mode: Enforce
    maxUnhealthyPercent: 40
    minConditionTimeout: 5m
    minNodeStartupTimeout: 10m
    allowWaivers: false
    rules:
      # Also where the autoscaler might grow the pool, or the check has no kubelet trigger.
      never-remediates: Deny
      no-short-circuit: Deny
      dead-condition: Deny
      misses-dead-nodes: Deny
      overlap: Deny
      # Refuses nothing, but counts among the findings that alert.
      uncovered-pool: Deny
  drain:
    unreachableTimeout: 15m
  repair:
    delay: 1m
    maxInFlight: 1
    maxPerHour: 10
    storm:
      percent: 25

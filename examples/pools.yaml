# Three pools that need other settings than the rest. The first entry whose selector matches a Machine's labels applies,
# and what an entry leaves out is the cluster's. `machineguard status --all` shows which entry governs each pool.
apiVersion: machineguard.io/v1alpha1
kind: GuardPolicy
metadata:
  name: cluster
spec:
  pools:
  # An instance that is given up may not be had again, so neither machineguard nor a health check deletes one until a
  # person approves: oc annotate machine NAME machineguard.io/approve='REASON'
  - name: gpu
    selector:
      matchLabels:
        machine.openshift.io/cluster-api-machineset: gpu-a
    drain:
      unreachableTimeout: never
    repair:
      mode: Observe
      healthCheckDeletes: Refuse
  # These go often and many at a time, never come back, and their capacity returns within minutes.
  - name: spot
    selector:
      matchExpressions:
      - {key: machine.openshift.io/interruptible-instance, operator: Exists}
    drain:
      unreachableTimeout: 1m
    repair:
      maxInFlight: 10
      backoff: {initial: 30s, max: 10m}
  # Replacing a Machine wipes its host, so a silent one is power-cycled, and needs no MachineHealthCheck. That takes the
  # components baremetal and fencing: see docs/fencing.md. A host can take 20 minutes to reboot, and an hour to provision.
  - name: bare-metal
    selector:
      matchLabels:
        machine.openshift.io/cluster-api-machineset: metal
    drain:
      timeout: 4h
      unreachableTimeout: 45m
    repair:
      fenceAfter: 45s
      rebootGrace: 45m
      joinTimeout: 90m
      orphanNodeAfter: 1h
      maxInFlight: 1

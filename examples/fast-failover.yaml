# For a pool whose workload cannot wait, such as KubeVirt VMs, on OpenStack, AWS, vSphere or bare metal. When a Node
# falls silent, machineguard switches its instance off, releases its pods and volumes once the cloud confirms that, and
# switches it on again. The instance is kept, and no MachineHealthCheck is needed for this. See docs/fencing.md.
#
# It needs the platform's component and the fencing component: see docs/install.md. It helps with a guest that hangs or
# is cut off, on a hypervisor that answers. On OpenStack, Nova gives a hung guest 60 s more to shut down, unless the
# image that it was made from has a lower os_shutdown_timeout.
#
# Put your MachineSet's name in the selector. Applying the GuardPolicy replaces the settings that you have applied
# before: if there are any, add the entry under pools to those instead.
apiVersion: machineguard.io/v1alpha1
kind: GuardPolicy
metadata:
  name: cluster
spec:
  pools:
  - name: kubevirt
    selector:
      matchLabels:
        machine.openshift.io/cluster-api-machineset: kubevirt
    repair:
      # The shortest that is allowed. A kubelet that is down for this long costs its Node a power cycle, even if its
      # pods were still serving.
      fenceAfter: 30s

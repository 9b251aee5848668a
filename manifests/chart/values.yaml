# Required, as in registry.example.com/you/machineguard:v1. No image is published.
image: ""

# Who issues the serving certificate: cert-manager or service-ca. To switch, uninstall first.
certificates: cert-manager

# Which cloud to ask for proof: none, aws, baremetal, openstack or vsphere.
# OpenStack, vSphere, and AWS in passthrough mode, give the pods a copy of the cluster's root credential.
cloud: none

# Whether to ask that cloud for the permission to switch instances off and on. A root credential has it in any case.
# Nothing is fenced until the policy sets repair.fenceAfter.
fencing: false

# Which Prometheus scrapes and alerts: none, user-workload, or platform (which Red Hat does not support).
monitoring: none

# The GuardPolicy's spec. Empty enforces and repairs with the defaults. With null the chart leaves the policy to you.
policy: {}

package controller

// Every permission of the service account, with its use. `make generate` makes the roles from these.

// The fleet is watched. A Node is patched to cordon it, and deleted if it is an orphan.
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=machine.openshift.io,resources=machines,verbs=get;list;watch;patch;delete,namespace=openshift-machine-api
// +kubebuilder:rbac:groups=machine.openshift.io,resources=machinesets;machinehealthchecks,verbs=get;list;watch,namespace=openshift-machine-api

// A health check is annotated to wake the stock controller after a refusal.
// +kubebuilder:rbac:groups=machine.openshift.io,resources=machinehealthchecks,verbs=patch,namespace=openshift-machine-api

// medik8s NodeHealthChecks are watched where their CRD exists.
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=nodehealthchecks.remediation.medik8s.io,verbs=watch
// +kubebuilder:rbac:groups=remediation.medik8s.io,resources=nodehealthchecks,verbs=list;watch

// Read only when something is wrong: is the Node down, is the cluster upgrading, how long does the autoscaler wait,
// what blocks the drain, is any data only on that Node, which pods has it stranded, and do their successors run?
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get,namespace=kube-node-lease
// +kubebuilder:rbac:groups=config.openshift.io,resources=clusterversions,resourceNames=version,verbs=get
// +kubebuilder:rbac:groups=autoscaling.openshift.io,resources=clusterautoscalers,resourceNames=default,verbs=get
// +kubebuilder:rbac:groups="",resources=pods;persistentvolumes,verbs=list
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list

// Our own kinds. The policy's spec cannot be changed.
// +kubebuilder:rbac:groups=machineguard.io,resources=guardpolicies,verbs=get;list;watch;create
// +kubebuilder:rbac:groups=machineguard.io,resources=guardpolicies/status,verbs=patch
// +kubebuilder:rbac:groups=machineguard.io,resources=repairs,verbs=get;list;watch;create;patch;delete,namespace=openshift-machine-api
// +kubebuilder:rbac:groups=machineguard.io,resources=rejections,verbs=get;list;create;update;delete,namespace=openshift-machine-api
// +kubebuilder:rbac:groups=machineguard.io,resources=historyentries,verbs=get;list;create;update;patch;delete,namespace=openshift-machine-api

// The one ConfigMap that holds the storms, the evidence and the last policy.
// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=machineguard-state,verbs=get;list;watch;create;patch,namespace=openshift-machine-api

// Events: about Machines, about Nodes and the policy (which go to the namespace default), and about leader election.
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=openshift-machine-api
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=default
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=machineguard

// Leader election.
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=create,namespace=machineguard
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames=machineguard,verbs=get;update,namespace=machineguard

// Checking who asks for the metrics.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

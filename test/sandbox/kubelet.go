package sandbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	leaseInterval = 10 * time.Second
	rolePrefix    = "node-role.kubernetes.io/"
)

// kubelet is the state of a simulated kubelet.
type kubelet struct {
	stopped  bool
	hung     bool
	notReady bool
	bootID   string
	// registered lasts until a restart: like the real one, a running kubelet does not bring back a deleted Node.
	registered bool
	renewed    time.Time
	mounts     map[types.UID]mount
	// knowsItsPods is false from a boot until the API server has said which pods are still bound to the Node. Until then
	// none runs, and nothing is mounted.
	knowsItsPods bool
}

// boot starts a new guest. A fault that was set before the first boot is meant for that guest, so it stays.
func (k *kubelet) boot() {
	if k.bootID != "" {
		k.stopped, k.hung = false, false
	}
	k.bootID = string(uuid.NewUUID())
	k.registered, k.knowsItsPods = false, false
}

// heartbeat registers the Node, keeps its Lease fresh and corrects its status.
func (h *host) heartbeat(ctx context.Context, c client.Client) error {
	if !h.kubelet.registered {
		if err := c.Create(ctx, h.node()); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		h.kubelet.registered, h.kubelet.renewed = true, time.Time{}
	}
	var node corev1.Node
	if err := c.Get(ctx, client.ObjectKey{Name: h.spec.Name}, &node); err != nil {
		return client.IgnoreNotFound(err)
	}
	if time.Since(h.kubelet.renewed) >= leaseInterval-time.Second/2 {
		if err := renewLease(ctx, c, &node); err != nil {
			return err
		}
		h.kubelet.renewed = time.Now()
	}
	inUse, err := h.volumesInUse(ctx, c)
	if err != nil {
		return err
	}
	h.kubelet.knowsItsPods = true
	if NodeReady(&node) == h.ready() && slices.Equal(node.Status.VolumesInUse, inUse) && node.Status.NodeInfo.BootID == h.kubelet.bootID {
		return nil
	}
	if NodeReady(&node) != h.ready() {
		node.Status.Conditions = h.conditions()
	}
	node.Status.VolumesInUse = inUse
	node.Status.NodeInfo.BootID = h.kubelet.bootID
	return c.Status().Update(ctx, &node)
}

func (h *host) ready() corev1.ConditionStatus {
	if h.kubelet.notReady {
		return corev1.ConditionFalse
	}
	return corev1.ConditionTrue
}

func (h *host) conditions() []corev1.NodeCondition {
	now := metav1.Now()
	condition := func(t corev1.NodeConditionType, status corev1.ConditionStatus) corev1.NodeCondition {
		return corev1.NodeCondition{Type: t, Status: status, Reason: "KubeletReported", LastHeartbeatTime: now, LastTransitionTime: now}
	}
	return []corev1.NodeCondition{
		condition(corev1.NodeMemoryPressure, corev1.ConditionFalse),
		condition(corev1.NodeDiskPressure, corev1.ConditionFalse),
		condition(corev1.NodePIDPressure, corev1.ConditionFalse),
		condition(corev1.NodeReady, h.ready()),
	}
}

func (h *host) node() *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods:   resource.MustParse("250"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: h.spec.Name, Labels: map[string]string{
			corev1.LabelHostname:       h.spec.Name,
			corev1.LabelOSStable:       "linux",
			corev1.LabelTopologyZone:   h.spec.Zone,
			corev1.LabelTopologyRegion: h.instance.Region,
			NodePoolLabel:              h.spec.Pool,
		}, Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"}},
		Spec: corev1.NodeSpec{ProviderID: h.instance.ProviderID},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions:  h.conditions(),
			NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: "simulated", BootID: h.kubelet.bootID},
		},
	}
	role := rolePrefix + cmp.Or(h.role, Worker)
	node.Labels[role] = ""
	if h.role == Master {
		node.Labels[rolePrefix+"control-plane"] = ""
		node.Spec.Taints = []corev1.Taint{{Key: role, Effect: corev1.TaintEffectNoSchedule}}
	}
	return node
}

func renewLease(ctx context.Context, c client.Client, node *corev1.Node) error {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       corev1.NamespaceNodeLease,
			Name:            node.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &node.Name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())},
	}
	err := c.Patch(ctx, lease.DeepCopy(), client.Merge)
	if apierrors.IsNotFound(err) {
		return c.Create(ctx, lease)
	}
	return err
}

// podRunner starts and ends pods, but only on a Node whose kubelet is alive.
type podRunner struct{ hosts *hosts }

func (r podRunner) Reconcile(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	settled := PodReady(pod) || podFinished(pod)
	if pod.Spec.NodeName == "" || settled && pod.DeletionTimestamp == nil {
		return reconcile.Result{}, nil
	}
	h := r.liveHost(pod.Spec.NodeName)
	if h == nil {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	c := r.hosts.client
	if pod.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(c.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
	}
	if mounted, err := r.hosts.mountVolumes(ctx, h, pod); err != nil {
		return reconcile.Result{}, err
	} else if !mounted {
		return reconcile.Result{RequeueAfter: time.Second / 2}, nil
	}
	now := metav1.Now()
	pod.Status.Phase = corev1.PodRunning
	pod.Status.StartTime = cmp.Or(pod.Status.StartTime, &now)
	pod.Status.Conditions, pod.Status.ContainerStatuses = nil, nil
	for _, t := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: t, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return reconcile.Result{}, client.IgnoreNotFound(c.Status().Update(ctx, pod))
}

// liveHost returns nil unless the Node's kubelet is alive.
func (r podRunner) liveHost(node string) *host {
	h, err := r.hosts.find(node)
	if err != nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.alive() || !h.kubelet.knowsItsPods {
		return nil
	}
	return h
}

func podFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

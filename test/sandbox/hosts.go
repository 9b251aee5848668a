package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	hostStep = time.Second
	// cloudLookPeriod is how often the cloud controller manager looks for Nodes without an instance. Each instance ends at
	// a random point of it, or the runs of one cluster would all have the same luck.
	cloudLookPeriod = 5 * time.Second
)

// hosts follows each instance that the provider made: it runs its kubelet, and removes its Node once it is gone.
type hosts struct {
	cluster  *Cluster
	client   client.Client
	attacher *attacher

	mu     sync.Mutex
	byName map[string]*host
	// byInstance has the latest of each providerID, since a bare-metal host keeps its id for its next Machine.
	byInstance map[string]*host
}

// host is one instance, from its creation until its Node is cleaned up.
type host struct {
	spec     InstanceSpec
	instance Instance
	role     string
	// real is nil for a simulated Node, which has kubelet instead.
	real *realNode

	// following keeps an older answer of the cloud from being applied after a newer one.
	following sync.Mutex

	mu      sync.Mutex
	kubelet kubelet
	powered bool
	// partitioned is for a simulated Node. A real one's router drops its packets.
	partitioned bool
	gone        bool
	// missedAt is when the cloud controller manager first looks after the instance has gone.
	missedAt time.Time
}

func newHosts(c *Cluster) *hosts {
	hs := &hosts{cluster: c, byName: map[string]*host{}, byInstance: map[string]*host{}}
	hs.attacher = &attacher{hosts: hs, disks: map[string]Disk{}}
	return hs
}

func (hs *hosts) addTo(m manager.Manager) error {
	hs.client = m.GetClient()
	if _, err := m.GetCache().GetInformer(hs.cluster.life, &corev1.Node{}); err != nil {
		return err
	}
	err := builder.ControllerManagedBy(m).For(&storagev1.VolumeAttachment{}).Complete(reconcile.AsReconciler(hs.client, hs.attacher))
	if err != nil || hs.cluster.opts.RealNodes {
		return err
	}
	return builder.ControllerManagedBy(m).For(&corev1.Pod{}).Complete(reconcile.AsReconciler(hs.client, podRunner{hs}))
}

func (hs *hosts) boot(spec InstanceSpec, instance Instance, role string) {
	h := &host{spec: spec, instance: instance, role: role}
	if hs.cluster.opts.RealNodes {
		h.real = hs.cluster.newRealNode(h)
	}
	hs.mu.Lock()
	hs.byName[spec.Name] = h
	hs.byInstance[instance.ProviderID] = h
	hs.mu.Unlock()
	ctx := hs.cluster.life
	hs.cluster.background.Go(func() {
		for Sleep(ctx, hostStep) && hs.ofInstance(instance.ProviderID) == h {
			done, err := hs.step(ctx, h)
			if err != nil {
				klog.InfoS("A host will retry", "host", spec.Name, "err", err)
			} else if done {
				return
			}
		}
	})
}

// find returns the latest host of a name, which is its Machine's and its Node's.
func (hs *hosts) find(name string) (*host, error) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if h := hs.byName[name]; h != nil {
		return h, nil
	}
	return nil, fmt.Errorf("no instance was made for a Machine named %q", name)
}

// ofInstance returns nil if there is no such host.
func (hs *hosts) ofInstance(providerID string) *host {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return hs.byInstance[providerID]
}

// followCloud boots or ends the guest, if the cloud's state of its instance calls for that.
func (hs *hosts) followCloud(ctx context.Context, h *host) error {
	h.following.Lock()
	defer h.following.Unlock()
	// A cloud that does not answer changes nothing on the host, and must not hold up its heartbeat.
	brief, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	instance, err := hs.cluster.opts.Cloud.Get(brief, h.instance.ProviderID)

	h.mu.Lock()
	defer h.mu.Unlock()
	wasPowered := h.powered
	switch {
	case err == nil:
		h.powered, h.gone = instance.poweredOn(), false
	case errors.Is(err, ErrNotFound) && !h.gone:
		// A host sees its end up to a step late, and its time come up to a step late too.
		h.powered, h.gone, h.missedAt = false, true, time.Now().Add(rand.N(cloudLookPeriod)-hostStep)
	}
	if h.real != nil {
		return h.real.setPower(h.powered)
	}
	if h.powered && !wasPowered {
		h.kubelet.boot()
	}
	return nil
}

func (hs *hosts) step(ctx context.Context, h *host) (done bool, err error) {
	if err := hs.followCloud(ctx, h); err != nil {
		return false, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gone {
		return hs.cleanUp(ctx, h)
	}
	if h.real != nil {
		return false, h.real.addRoles(ctx, hs.client)
	}
	if !h.alive() {
		return false, nil
	}
	return false, h.heartbeat(ctx, hs.client)
}

// alive says whether the API server hears from a simulated kubelet.
func (h *host) alive() bool {
	return h.powered && !h.partitioned && !h.kubelet.stopped && !h.kubelet.hung
}

// cleanUp does what the cloud controller manager does: it deletes a Node that is not Ready and has no instance.
func (hs *hosts) cleanUp(ctx context.Context, h *host) (done bool, err error) {
	// Bare metal has no cloud controller manager.
	if hs.cluster.opts.NoNodeCleanup || h.spec.Platform == BareMetal {
		return true, nil
	}
	var node corev1.Node
	if err := hs.client.Get(ctx, client.ObjectKey{Name: h.spec.Name}, &node); err != nil {
		return true, client.IgnoreNotFound(err)
	}
	if node.Spec.ProviderID != h.instance.ProviderID {
		return true, nil
	}
	if NodeReady(&node) == corev1.ConditionTrue {
		return false, nil
	}
	// Any sooner, it would often delete the Node before nodelink had seen it go down.
	if time.Now().Before(h.missedAt) || time.Since(readyCondition(&node).LastTransitionTime.Time) < 3*time.Second {
		return false, nil
	}
	return true, client.IgnoreNotFound(hs.client.Delete(ctx, &node, client.Preconditions{UID: &node.UID}))
}

package sandbox

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mount is the volumes of one pod. Only a running kubelet ends it, so a guest whose kubelet has stopped keeps its disks
// in use.
type mount struct {
	pod     client.ObjectKey
	volumes []string
	// done is false while the pod waits for them to be attached.
	done bool
}

// mountVolumes says whether a pod may start. As for the real kubelet, each volume must first be both in use and
// attached in the Node's status. It must also really be attached to this instance.
func (hs *hosts) mountVolumes(ctx context.Context, h *host, pod *corev1.Pod) (bool, error) {
	volumes, err := claimedVolumes(ctx, hs.client, pod)
	if err != nil || len(volumes) == 0 {
		return err == nil, client.IgnoreNotFound(err)
	}
	var node corev1.Node
	if err := hs.client.Get(ctx, client.ObjectKey{Name: h.spec.Name}, &node); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	waiting := slices.ContainsFunc(volumes, func(volume string) bool {
		name := uniqueName(volume)
		attached := slices.ContainsFunc(node.Status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name == name })
		return !attached || !slices.Contains(node.Status.VolumesInUse, name) || hs.attacher.disk(volume).Holder != h.instance.ProviderID
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.kubelet.mounts == nil {
		h.kubelet.mounts = map[types.UID]mount{}
	}
	h.kubelet.mounts[pod.UID] = mount{client.ObjectKeyFromObject(pod), volumes, !waiting || h.kubelet.mounts[pod.UID].done}
	return !waiting, nil
}

func claimedVolumes(ctx context.Context, c client.Client, pod *corev1.Pod) (volumes []string, err error) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		var claim corev1.PersistentVolumeClaim
		if err := c.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName}, &claim); err != nil {
			return nil, err
		}
		volumes = append(volumes, claim.Spec.VolumeName)
	}
	return volumes, nil
}

// volumesInUse unmounts the volumes of pods that have ended, and returns the rest in order.
func (h *host) volumesInUse(ctx context.Context, c client.Client) (inUse []corev1.UniqueVolumeName, err error) {
	for uid, m := range h.kubelet.mounts {
		var pod corev1.Pod
		if err := c.Get(ctx, m.pod, &pod); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if pod.UID != uid || podFinished(&pod) {
			delete(h.kubelet.mounts, uid)
			continue
		}
		for _, volume := range m.volumes {
			inUse = append(inUse, uniqueName(volume))
		}
	}
	slices.Sort(inUse)
	return slices.Compact(inUse), nil
}

func (hs *hosts) hasMounted(providerID, volume string) bool {
	h := hs.ofInstance(providerID)
	if h == nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.real != nil {
		return h.real.hasMounted(volume)
	}
	if !h.kubelet.knowsItsPods {
		return false
	}
	for _, m := range h.kubelet.mounts {
		if m.done && slices.Contains(m.volumes, volume) {
			return true
		}
	}
	return false
}

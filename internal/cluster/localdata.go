package cluster

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/machineguard/machineguard/internal/fleet"
)

// boundVolume is as much of a PersistentVolume as tells whose it is, and where.
type boundVolume struct {
	name string
	// claim is namespace/name.
	claim string
	// onHost is true if it is on whichever Node runs its pod. Otherwise places has the values of its node affinity.
	onHost bool
	places []string
}

// localData also finds a volume whose pod has been evicted or collected, and now waits for this Node.
func (c *Client) localData(ctx context.Context, node string, pods []corev1.Pod) (found []string, err error) {
	users, scratch := map[string]string{}, map[string]bool{}
	for i := range pods {
		pod, name := &pods[i], pods[i].Namespace+"/"+pods[i].Name
		for _, v := range pod.Spec.Volumes {
			switch {
			case v.PersistentVolumeClaim != nil:
				users[pod.Namespace+"/"+v.PersistentVolumeClaim.ClaimName] = name
			case v.Ephemeral != nil:
				scratch[name+"-"+v.Name] = true
			case storesOnHost(pod, v):
				found = append(found, "hostPath "+v.Name+" of pod "+name)
			}
		}
	}
	volumes, err := c.volumes.do(func() ([]boundVolume, error) { return c.listVolumes(ctx) })
	if apierrors.IsForbidden(err) && len(users) == 0 {
		return found, nil // The roles of an earlier version need not hold a Node whose pods have no claim.
	}
	if err != nil || len(volumes) == 0 {
		return found, wrap(err, "listing the PersistentVolumes")
	}
	names, err := c.namesOf(ctx, node)
	for _, v := range volumes {
		named := slices.ContainsFunc(v.places, func(place string) bool { return slices.Contains(names, place) })
		if pod := users[v.claim]; pod != "" && (v.onHost || named) {
			found = append(found, "PersistentVolume "+v.name+" of pod "+pod)
		} else if named && !scratch[v.claim] {
			found = append(found, "PersistentVolume "+v.name+" of claim "+v.claim)
		}
	}
	return found, err
}

// namesOf returns what a volume's affinity may call a Node. Its hostname label is usually its name up to the first dot,
// which is all that is left to go by once the Node is deleted.
func (c *Client) namesOf(ctx context.Context, node string) ([]string, error) {
	short, _, _ := strings.Cut(node, ".")
	names := []string{node, short}
	found, err := get(ctx, c.api, fleet.KindNode, "", node, &corev1.Node{}, itself)
	if found != nil && found.Labels[corev1.LabelHostname] != "" {
		names[1] = found.Labels[corev1.LabelHostname]
	}
	return names, err
}

// storesOnHost passes over a hostPath that cannot hold the pod's data: a socket, a character device, or one that is only read.
func storesOnHost(pod *corev1.Pod, v corev1.Volume) bool {
	holdsNoData := []corev1.HostPathType{corev1.HostPathSocket, corev1.HostPathCharDev}
	if v.HostPath == nil || slices.Contains(holdsNoData, ptr.Deref(v.HostPath.Type, "")) {
		return false
	}
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name && !m.ReadOnly })
	})
}

// listVolumes keeps those that may be local to some Node.
func (c *Client) listVolumes(ctx context.Context) (found []boundVolume, err error) {
	err = EachPage(ctx, c.api, func(page *corev1.PersistentVolumeList) {
		for i := range page.Items {
			if v := boundVolumeOf(&page.Items[i]); v.onHost || len(v.places) > 0 {
				found = append(found, v)
			}
		}
	})
	return found, err
}

func boundVolumeOf(in *corev1.PersistentVolume) boundVolume {
	claim := in.Spec.ClaimRef
	if claim == nil || in.Status.Phase == corev1.VolumeReleased {
		return boundVolume{}
	}
	v := boundVolume{name: in.Name, claim: claim.Namespace + "/" + claim.Name, onHost: in.Spec.Local != nil || in.Spec.HostPath != nil}
	if in.Spec.NodeAffinity == nil || in.Spec.NodeAffinity.Required == nil {
		return v
	}
	for _, term := range in.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if r.Operator != corev1.NodeSelectorOpIn || strings.HasSuffix(r.Key, "/zone") || strings.HasSuffix(r.Key, "/region") {
				continue
			}
			// A Node's hostname label may be a short form of its name.
			v.onHost = v.onHost || r.Key == corev1.LabelHostname
			v.places = append(v.places, r.Values...)
		}
	}
	return v
}

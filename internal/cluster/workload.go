package cluster

import (
	"context"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

// Workload reads what could be released from a Node. Attachments that we may not list are left out: see ForbiddenToRelease.
func (c *Client) Workload(ctx context.Context, node string, withAttachments bool) (w fleet.Workload, err error) {
	// A stale list is safe: a pod never changes its Node, and each is deleted by its UID.
	err = c.PodsOn(ctx, node, func(pods []corev1.Pod) { w.Pods = Releasable(pods) })
	if err != nil || !withAttachments {
		return w, err
	}
	all, err := c.attachments.do(func() (map[string]fleet.Workload, error) { return c.listAttachments(ctx) })
	if err == nil {
		w.Attachments, w.Attached = c.namedByClaim(ctx, all[node].Attachments), all[node].Attached
	} else if !apierrors.IsForbidden(err) {
		return w, wrap(err, "listing the VolumeAttachments")
	}
	return w, nil
}

// claimsTimeout keeps reads that only give a record better names from delaying a release.
const claimsTimeout = time.Second

// namedByClaim calls each volume what its pod calls it, so that a Repair lists it once. One that cannot be read keeps its name.
func (c *Client) namedByClaim(ctx context.Context, attachments []fleet.Attachment) []fleet.Attachment {
	ctx, cancel := context.WithTimeout(ctx, claimsTimeout)
	defer cancel()
	attachments = slices.Clone(attachments) // Other workers share the list.
	for i, a := range attachments {
		// Our role may list PersistentVolumes, and not get them.
		var found corev1.PersistentVolumeList
		if list(ctx, c.api, &found, client.MatchingFields{metav1.ObjectNameField: a.Volume}) != nil {
			break
		}
		if len(found.Items) == 1 && found.Items[0].Spec.ClaimRef != nil {
			claim := found.Items[0].Spec.ClaimRef
			attachments[i].Volume = claim.Namespace + "/" + claim.Name
		}
	}
	return attachments
}

func (c *Client) listAttachments(ctx context.Context) (map[string]fleet.Workload, error) {
	all := map[string]fleet.Workload{}
	return all, EachPage(ctx, c.api, func(page *storagev1.VolumeAttachmentList) {
		for node, found := range AttachmentsByNode(page.Items) {
			w := all[node]
			w.Attachments = append(w.Attachments, found...)
			all[node] = w
		}
		for _, a := range page.Items {
			w := all[a.Spec.NodeName]
			w.Attached++
			all[a.Spec.NodeName] = w
		}
	})
}

// Releasable leaves out the pods that belong to their Node, or have finished.
func Releasable(pods []corev1.Pod) (found []fleet.Pod) {
	for _, pod := range pods {
		if NotDrained(pod) || finished(pod) {
			continue
		}
		p := fleet.Pod{Meta: fleet.Meta{Name: pod.Name, UID: pod.UID}, Namespace: pod.Namespace, Lingers: len(pod.Finalizers) > 0}
		for _, v := range pod.Spec.Volumes {
			if v.PersistentVolumeClaim != nil {
				p.Claims = append(p.Claims, v.PersistentVolumeClaim.ClaimName)
			}
		}
		found = append(found, p)
	}
	return found
}

// AttachmentsByNode leaves out those that are being detached already.
func AttachmentsByNode(attachments []storagev1.VolumeAttachment) map[string][]fleet.Attachment {
	found := map[string][]fleet.Attachment{}
	for _, a := range attachments {
		if a.DeletionTimestamp == nil {
			volume := ptr.Deref(a.Spec.Source.PersistentVolumeName, a.Name)
			found[a.Spec.NodeName] = append(found[a.Spec.NodeName], fleet.Attachment{Meta: fleet.Meta{Name: a.Name, UID: a.UID}, Volume: volume})
		}
	}
	return found
}

// ForbiddenToRelease names what a release needs and our roles do not allow. Finding out by trying would leave it half done.
func (c *Client) ForbiddenToRelease(ctx context.Context) (forbidden []string, err error) {
	for _, need := range []authorizationv1.ResourceAttributes{
		{Verb: "delete", Resource: "pods"},
		{Verb: "list", Group: storagev1.GroupName, Resource: "volumeattachments"},
		{Verb: "delete", Group: storagev1.GroupName, Resource: "volumeattachments"},
	} {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &need}}
		if err := c.create(ctx, review); err != nil {
			return nil, wrap(err, "asking whether we may "+need.Verb+" "+need.Resource)
		}
		if !review.Status.Allowed {
			forbidden = append(forbidden, need.Verb+" "+need.Resource)
		}
	}
	return forbidden, nil
}

// SetOutOfService adds or removes our taint, with the annotation that shows it to be ours, on that version of a Node.
func (c *Client) SetOutOfService(ctx context.Context, node fleet.Meta, out bool) error {
	// A patch replaces the whole list. If it has changed since that version, the precondition refuses the patch.
	var live corev1.Node
	if _, err := get(ctx, c.api, fleet.KindNode, "", node.Name, &live, itself); err != nil {
		return err
	}
	// NoExecute would have Kubernetes delete the pods by name, and so delete a StatefulSet's next pod too.
	ours := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoSchedule}
	if !out && !slices.Contains(live.Spec.Taints, ours) {
		ours.Effect = corev1.TaintEffectNoExecute // An earlier version set it.
	}
	taints := slices.DeleteFunc(live.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&ours) })
	var mark *string
	if out {
		taints, mark = append(taints, ours), &live.Spec.ProviderID
	}
	metadata := patchMetadata{node.UID, node.ResourceVersion, map[string]*string{v1alpha1.AnnotationReleased: mark}}
	patch := versionedPatch{Metadata: metadata, Spec: &nodeSpec{Taints: &taints}}
	return wrap(c.patch(ctx, nodeNamed(node.Name), patch), "changing the taints of Node "+node.Name)
}

// ForceDeletePod deletes a pod without waiting for its kubelet. Its finalizers stay.
func (c *Client) ForceDeletePod(ctx context.Context, pod fleet.Pod) error {
	object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}
	err := c.removeIfSame(ctx, object, client.GracePeriodSeconds(0))
	if err == nil && pod.Lingers {
		err = c.markFailed(ctx, object)
	}
	return wrap(err, "deleting pod "+pod.Namespace+"/"+pod.Name)
}

// markFailed does as Kubernetes' pod collector: a pod that has not finished keeps its volumes attached.
func (c *Client) markFailed(ctx context.Context, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	patch := versionedPatch{Metadata: patchMetadata{UID: pod.UID}, Status: &corev1.PodStatus{Phase: corev1.PodFailed}}
	err := c.api.Status().Patch(ctx, pod, patch)
	// Another pod of that name makes the UID invalid. The roles of earlier versions forbid it, and the rest is still worth doing.
	if apierrors.IsInvalid(err) || apierrors.IsConflict(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// DeleteAttachment has the CSI driver detach a volume.
func (c *Client) DeleteAttachment(ctx context.Context, attachment fleet.Meta) error {
	object := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: attachment.Name, UID: attachment.UID}}
	return wrap(c.removeIfSame(ctx, object), "deleting VolumeAttachment "+attachment.Name)
}

// removeIfSame is content if the object is gone, or if another has its name, as a StatefulSet's next pod does.
func (c *Client) removeIfSame(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := c.api.Delete(ctx, object, append(options, client.Preconditions{UID: new(object.GetUID())})...)
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

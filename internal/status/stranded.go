package status

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/text"
)

// nodeLost reports whether a Node of this name is unreachable or deleted.
func (s *Snapshot) nodeLost(name string) bool {
	n := s.fleet.Nodes.Get(name)
	return n != nil && n.Unreachable() || s.nodeGone(name)
}

// readClaims finds the claims of the volumes that are attached to lost Nodes. Once Kubernetes has removed a deleted Node's pods,
// only those still lead to the workloads that wait.
func (s *Snapshot) readClaims(ctx context.Context) {
	wanted := map[string]bool{}
	for node, attachments := range s.attachments {
		for _, a := range attachments {
			if volume := a.Spec.Source.PersistentVolumeName; volume != nil && s.nodeLost(node) {
				wanted[*volume] = true
			}
		}
	}
	s.claims = map[string]string{}
	if len(wanted) == 0 {
		return
	}
	eachPage(ctx, s, kindVolume, func(page *corev1.PersistentVolumeList) {
		for _, v := range page.Items {
			shared := slices.Contains(v.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(v.Spec.AccessModes, corev1.ReadOnlyMany)
			if claim := v.Spec.ClaimRef; wanted[v.Name] && claim != nil && !shared {
				s.claims[v.Name] = claim.Namespace + "/" + claim.Name
			}
		}
	})
}

// notePending keeps a pod that has yet to start, under each of its claims.
func (s *Snapshot) notePending(pod corev1.Pod) {
	if len(s.claims) == 0 || pod.Status.Phase != corev1.PodPending {
		return
	}
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			s.pending[pod.Namespace+"/"+v.PersistentVolumeClaim.ClaimName] = pod
		}
	}
}

// waitingFor returns the pods elsewhere that cannot start while their volumes are attached to a lost Node.
func (b *builder) waitingFor(node string) (found []corev1.Pod) {
	for _, a := range b.attachments[node] {
		if pod, waits := b.pending[b.claims[ptr.Deref(a.Spec.Source.PersistentVolumeName, "")]]; waits && pod.Spec.NodeName != node {
			found = append(found, pod)
		}
	}
	return found
}

// workloadsOn names the workloads that a Node's trouble hits. Those that are stranded are apart.
func (b *builder) workloadsOn(node string) (stranded, others []string) {
	n, gone := b.fleet.Nodes.Get(node), b.nodeGone(node)
	lost := gone || n != nil && b.isDown(n)
	for _, pod := range slices.Concat(b.pods[node], b.waitingFor(node)) {
		// Kubernetes marks a deleted Node's pods Failed before it removes them.
		collected := gone && pod.DeletionTimestamp != nil
		switch workload := assess.WorkloadOf(&pod).String(); {
		case lost && assess.Stranded(&pod):
			stranded = append(stranded, workload)
		case pod.Status.Phase != corev1.PodSucceeded && (pod.Status.Phase != corev1.PodFailed || collected):
			others = append(others, workload)
		}
	}
	return stranded, others
}

// withStuck adds what cannot move from a lost Node, and what frees it.
func (b *builder) withStuck(s symptom) symptom {
	if !b.nodeLost(s.node) {
		return s
	}
	stranded, _ := b.workloadsOn(s.node)
	s.serious = s.serious || len(stranded) > 0
	stuck := b.stuckOn(s.node)
	if len(stuck) == 0 {
		return s
	}
	said := remark{key: "stuck", text: "stuck on Node " + s.node + ": " + strings.Join(stuck, "; ")}
	// After the first fact, so that it is not the line that is cut.
	s.facts = slices.Insert(s.facts, min(1, len(s.facts)), said)
	if !b.bringingBack(s.machine) {
		s.next = append(s.next, b.sayWhatFrees(s.node)...)
	}
	return b.withFreeing(s)
}

// stuckOn lists a lost Node's pods that should have left it, and then its volumes.
func (b *builder) stuckOn(node string) (lists []string) {
	var pods, volumes []string
	for _, pod := range b.stuckPods(node) {
		pods = append(pods, "pod "+cluster.PodName(&pod))
	}
	for _, a := range b.attachments[node] {
		volume := ptr.Deref(a.Spec.Source.PersistentVolumeName, "inline")
		about := "volume " + volume
		if claim := b.claims[volume]; claim != "" {
			about += ", of the claim " + claim
		}
		if e := a.Status.DetachError; e != nil {
			about += ", whose detach fails with " + quote(e.Message)
		}
		volumes = append(volumes, "VolumeAttachment "+a.Name+" ("+about+")")
	}
	for _, names := range [][]string{pods, volumes} {
		if len(names) > 0 {
			lists = append(lists, text.List(names, b.limit(3)))
		}
	}
	return lists
}

func (b *builder) stuckPods(node string) []corev1.Pod {
	gone := b.nodeGone(node)
	return slices.DeleteFunc(slices.Clone(b.pods[node]), func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && !gone })
}

func (b *builder) sayWhatFrees(node string) []remark {
	frees := "what is stuck is freed when the Node returns or is deleted"
	switch n := b.fleet.Nodes.Get(node); {
	case n == nil:
		frees = "Kubernetes removes a deleted Node's pods within 2m, and detaches their volumes 6m later unless forced detach is off"
	case n.OutOfService:
		frees = "under the out-of-service taint, Kubernetes removes the terminating pods within 20s, and then detaches their volumes"
	}
	releases := b.fleet.Config().Anywhere(func(r config.Repair) bool { return r.Release == v1alpha1.ReleaseProved })
	if b.idle == "" && !b.noPolicy && releases && b.platform.ProvesDeletion() {
		frees += ". With --cloud=" + b.platform.Cloud + ", machineguard frees it once the instance is proved deleted"
	}
	said := []remark{fact(frees)}
	if slices.ContainsFunc(b.stuckPods(node), func(pod corev1.Pod) bool { return len(pod.Finalizers) > 0 }) {
		said = append(said, fact("a pod with a finalizer stays until that finalizer's controller removes it"))
	}
	if slices.ContainsFunc(b.attachments[node], func(a storagev1.VolumeAttachment) bool { return a.Status.DetachError != nil }) {
		said = append(said, fact("a volume whose detach fails stays until its CSI driver succeeds"))
	}
	return said
}

// withFreeing offers for a deleted Node, which cannot be tainted, the steps of a release: its pods first, then its volumes.
func (b *builder) withFreeing(s symptom) symptom {
	mayReturn := s.machine != nil && b.remediator(s.machine) != "" || b.ownHost(s.machine).cycledByAnother()
	if !b.nodeGone(s.node) || s.controlPlane || mayReturn || s.cause == Outage && b.scope.machine == "" {
		return s
	}
	r := Remedy{Kind: FreeWorkload, Object: s.node, Purpose: "To move its workload, " + offerCondition}
	if len(cluster.Releasable(b.pods[s.node])) > 0 {
		r.Commands = append(r.Commands, deletePodsOn(s.node)+" --force --grace-period=0")
	}
	words := []string{"oc", "delete", "--wait=false"}
	attachments := cluster.AttachmentsByNode(b.attachments[s.node])[s.node]
	for _, a := range attachments {
		words = append(words, "volumeattachment/"+a.Name)
	}
	if len(attachments) > 0 {
		r.Commands = append(r.Commands, command(words...))
	}
	if len(r.Commands) == 0 {
		return s
	}
	return s.offering(r)
}

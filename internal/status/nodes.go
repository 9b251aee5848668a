package status

import (
	"maps"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// settlesWithin is how long a new Node may take to be initialized and to get its network.
const settlesWithin = 5 * time.Minute

// sayNode describes a Machine's Node, which may be nil, unless it is Ready.
func (b *builder) sayNode(m *fleet.Machine, n *fleet.Node) []remark {
	if n != nil {
		return b.sayReady(n)
	}
	if b.nodeGone(m.NodeRef) {
		return []remark{{key: "gone", text: "Node " + m.NodeRef + " no longer exists"}}
	}
	return nil
}

func (b *builder) sayReady(n *fleet.Node) []remark {
	c := b.nodeWords[n.Name].ready
	if n.Ready().Status == corev1.ConditionTrue {
		return nil
	}
	r := remark{key: string(c.Status), at: n.Ready().Since}
	r.text = "Node " + n.Name + " has been Ready=" + string(c.Status) + " " + b.since(r.at)
	switch c.Status {
	case "":
		r.text = "Node " + n.Name + " has never reported whether it is Ready"
	case corev1.ConditionFalse:
		r.key, r.text = c.Reason+withoutIDs(c.Message, n.Name), r.text+"; the kubelet says "+sayReason(c)
	}
	said := []remark{r}
	if n.ShutDown {
		said = append(said, fact("the cloud node controller has seen its instance stopped"))
	}
	if n.Updating {
		said = append(said, fact("it is getting a new machine config, which takes a reboot"))
	}
	return said
}

func sayReason(c corev1.NodeCondition) string {
	if c.Message == "" {
		return c.Reason
	}
	return c.Reason + ": " + quote(c.Message)
}

// nodeSymptom explains the Node of a Machine that has no fault of its own. It is the zero symptom if all is well.
func (b *builder) nodeSymptom(n *fleet.Node, m *fleet.Machine) symptom {
	s := symptom{command: describeNode(n.Name)}.saying(b.sayReady(n)...)
	words := b.nodeWords[n.Name]
	for _, c := range words.pressures {
		s = s.saying(remark{key: string(c.Type), text: string(c.Type) + "=True " + b.since(c.LastTransitionTime.Time) + ": " + sayReason(c)})
	}
	if words.taint != "" {
		s = s.saying(fact("it still has the taint " + words.taint))
	}
	if words.degraded != "" {
		s = s.saying(remark{key: withoutIDs(words.degraded, n.Name), text: "its machine config is " + words.degraded})
	}
	if stock := assess.ForecastOf(b.fleet, m); stock.Unhealthy != "" && len(s.facts) == 0 && m.NodeRef == n.Name {
		s = s.saying(fact("MachineHealthCheck " + stock.Check + " counts it as unhealthy: " + stock.Unhealthy))
	}
	switch requests := b.pendingFor([]string{n.Name}); {
	case n.Ready().Status != corev1.ConditionTrue && len(requests) > 0:
		return b.awaitingApproval(requests).saying(s.facts...)
	case n.Unreachable():
		s.cause = NodeDown
		if m.InstanceState != "" {
			s = s.saying(sayState(m))
		}
	case n.Ready().Status != corev1.ConditionTrue:
		s.cause = NodeNotReady
	case len(s.facts) == 1 && words.taint == taintUninitialized && b.time.Sub(n.Created) < settlesWithin:
		s.cause = Provisioning
	case len(s.facts) > 0:
		s.cause = NodeImpaired
	case n.Cordoned && n.Updating:
		s.cause, s.facts = Cordoned, []remark{fact("it is getting a new machine config")}
	case n.Cordoned:
		s.cause = Cordoned
	}
	return s
}

func (b *builder) pendingFor(names []string) (found []certificatesv1.CertificateSigningRequest) {
	for _, name := range names {
		found = append(found, b.requests[name]...)
	}
	return found
}

func (b *builder) sayPending(requests []certificatesv1.CertificateSigningRequest) string {
	csr := requests[0]
	said := "CSR " + csr.Name + " from " + csr.Spec.Username + " has been pending " + b.since(csr.CreationTimestamp.Time)
	if len(requests) > 1 {
		said += ", with " + text.Count(len(requests)-1, "older one")
	}
	return said
}

func (b *builder) awaitingApproval(requests []certificatesv1.CertificateSigningRequest) symptom {
	return symptom{cause: PendingCSR, command: command("oc", "adm", "certificate", "approve", requests[0].Name)}.saying(
		fact(b.sayPending(requests)),
		fact("approve it only if the instance is yours; machine-approver's log says why it was not approved"))
}

// loneNodes explains the Nodes that no Machine accounts for, and the deleted ones that have left something behind.
func (b *builder) loneNodes() (found []symptom) {
	claimed := map[string]bool{}
	for m := range b.fleet.Machines.All() {
		claimed[b.nodeName(m)] = true
	}
	for _, n := range b.fleet.Nodes.Sorted() {
		t := b.troubleOf(fleet.KindNode, n.Name)
		s := symptom{cause: OrphanNode, node: n.Name, controlPlane: n.ControlPlane, command: describeNode(n.Name)}.
			saying(b.sayReady(n)...).saying(sayProviderID(n.ProviderID))
		switch {
		case claimed[n.Name], b.fleet.Machines.Unreadable(strings.TrimPrefix(n.Machine, b.source.Namespace+"/")) != "":
		case t.Name != "":
			found = append(found, s)
		case n.Ready().Status != corev1.ConditionTrue && b.scope.has("", "", n.Name):
			s.cause, s.next = UnlinkedNode, []remark{fact("nothing will repair or remove it; if its host is gone for good, delete the Node")}
			found = append(found, s)
		}
	}
	for _, node := range distinct(slices.AppendSeq(slices.Collect(maps.Keys(b.pods)), maps.Keys(b.attachments))) {
		if stuck, _ := b.stuckOn(node); b.nodeGone(node) && !claimed[node] && len(stuck) > 0 && b.scope.has(node, "", node) {
			s := symptom{cause: Stranded, node: node, command: command("oc", "get", "pods", "-A", "--field-selector", "spec.nodeName="+node)}
			if len(b.pods[node]) == 0 {
				s.command = command("oc", "describe", "volumeattachment/"+b.attachments[node][0].Name)
			}
			found = append(found, s)
		}
	}
	return found
}

// stuckOn names what cannot move from a Node that is unreachable or deleted, and says what frees it.
func (b *builder) stuckOn(node string) (stuck, freed []remark) {
	n, gone := b.fleet.Nodes.Get(node), b.nodeGone(node)
	if !gone && (n == nil || !n.Unreachable()) {
		return nil, nil
	}
	var pods, volumes, parts []string
	finalizers, undetachable := false, false
	for _, pod := range b.pods[node] {
		if pod.DeletionTimestamp != nil || gone {
			pods, finalizers = append(pods, "pod "+cluster.PodName(&pod)), finalizers || len(pod.Finalizers) > 0
		}
	}
	for _, a := range b.attachments[node] {
		about := "volume " + ptr.Deref(a.Spec.Source.PersistentVolumeName, "inline")
		if e := a.Status.DetachError; e != nil {
			about, undetachable = about+", whose detach fails with "+quote(e.Message), true
		}
		volumes = append(volumes, "VolumeAttachment "+a.Name+" ("+about+")")
	}
	for _, names := range [][]string{pods, volumes} {
		if len(names) > 0 {
			parts = append(parts, text.List(names, b.limit(3)))
		}
	}
	if len(parts) == 0 {
		return nil, nil
	}
	frees := "what is stuck is freed when the Node returns or is deleted, or by the taint " + corev1.TaintNodeOutOfService +
		", which is safe only once the instance is off"
	if gone {
		frees = "Kubernetes removes a deleted Node's pods within 2m, and detaches their volumes 6m later unless forced detach is off; " +
			"if the instance is off, deleting a VolumeAttachment frees its volume sooner"
	}
	if b.idle == "" && b.fleet.Config().Anywhere(func(r config.Repair) bool { return r.Release == v1alpha1.ReleaseProved }) {
		frees += ". With cloud credentials, machineguard frees it once the instance is proved deleted"
	}
	freed = []remark{fact(frees)}
	if finalizers {
		freed = append(freed, fact("a pod with a finalizer stays until that finalizer's controller removes it"))
	}
	if undetachable {
		freed = append(freed, fact("a volume whose detach fails stays until its CSI driver succeeds"))
	}
	return []remark{{key: "stuck", text: "stuck on Node " + node + ": " + strings.Join(parts, "; ")}}, freed
}

// workloadsOn names the owners of a Node's running pods. Those that cannot start elsewhere until the old pod is gone are apart.
func (b *builder) workloadsOn(node string) (pinned, others []string) {
	for _, pod := range b.pods[node] {
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		kind, name := "Pod", pod.Name
		if owner := metav1.GetControllerOf(&pod); owner != nil {
			kind, name = owner.Kind, owner.Name
		}
		if deployment, ok := strings.CutSuffix(name, "-"+pod.Labels["pod-template-hash"]); ok && kind == "ReplicaSet" {
			kind, name = "Deployment", deployment
		}
		if workload := kind + " " + pod.Namespace + "/" + name; kind == "StatefulSet" || kind == "VirtualMachineInstance" {
			pinned = append(pinned, workload)
		} else {
			others = append(others, workload)
		}
	}
	return pinned, others
}

package status

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
)

// settlesWithin is how long a new Node may take to be initialized and to get its network.
const settlesWithin = 5 * time.Minute

// sayNode describes a Machine's Node, which may be nil, unless it is Ready.
func (b *builder) sayNode(m *fleet.Machine, n *fleet.Node) []remark {
	if b.unseenNode(m) {
		return b.unseen[m.NodeRef].facts
	}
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

// nodeSymptom explains a Node whose Machine has no fault of its own, or is nil. It has no cause if all is well.
func (b *builder) nodeSymptom(n *fleet.Node, m *fleet.Machine) symptom {
	ready, requests := n.Ready().Status == corev1.ConditionTrue, b.pendingFor(n.Name)
	faults := b.sayFaults(n, m)
	s := symptom{command: describeNode(n.Name)}.saying(b.sayReady(n)...).saying(faults...)
	words := b.nodeWords[n.Name]
	settling := b.time.Sub(n.Created) < settlesWithin && slices.ContainsFunc(words.taints, isStartupTaint)
	switch {
	case !ready && slices.ContainsFunc(requests, func(r request) bool { return !r.serving }):
		return b.awaitingApproval(requests).saying(s.facts...)
	case n.Unreachable():
		s.cause = NodeDown
		s = s.saying(b.sayUnmatched(n.Ready().Since)...)
		if m != nil && m.InstanceState != "" {
			s = s.saying(sayState(m))
		}
	case b.taintedByHand(n):
		return stillTainted(n).saying(b.sayReady(n)...)
	case !ready:
		s.cause = NodeNotReady
	case len(faults) == 1 && settling:
		s.cause = Provisioning
	case len(faults) > 0:
		s.cause = NodeImpaired
		if words.updateDrains {
			s = s.saying(b.cordon(n).facts...)
		}
		if words.scalingDown() && b.time.Sub(words.scaledDown) >= slowAfter {
			s = s.offering(liftScaleDown(n.Name, words.scaledDown))
		}
	case n.Cordoned || words.updateDrains || words.scalingDown():
		s = b.cordon(n)
	}
	switch {
	case !b.overdue(requests):
	case s.cause == "" || descriptions[s.cause].severity == Notice:
		return b.awaitingApproval(requests).saying(s.facts...)
	default:
		return s.saying(remark{key: "csr", text: b.sayPending(requests)})
	}
	return s
}

// sayFaults names what is wrong with a Node, apart from its Ready condition. The Machine may be nil.
func (b *builder) sayFaults(n *fleet.Node, m *fleet.Machine) (said []remark) {
	words := b.nodeWords[n.Name]
	for _, c := range words.pressures {
		about := string(c.Type) + "=True " + b.since(c.LastTransitionTime.Time) + ": " + sayReason(c)
		said = append(said, remark{key: string(c.Type), text: about})
	}
	said = append(said, b.sayTaints(n)...)
	if words.degraded != "" {
		said = append(said, remark{key: withoutIDs(words.degraded, n.Name), text: "its machine config is " + words.degraded})
	}
	if n.Deleting {
		said = append(said, fact("the Node is being deleted, and waits for its finalizers"))
	}
	if len(said) > 0 || m == nil || m.NodeRef != n.Name || n.Ready().Status != corev1.ConditionTrue {
		return said
	}
	if stock := assess.ForecastOf(b.fleet, m); stock.Unhealthy != "" {
		return []remark{fact("MachineHealthCheck " + stock.Check + " counts it as unhealthy: " + stock.Unhealthy)}
	}
	return nil
}

// sayTaints leaves out those that are where they should be.
func (b *builder) sayTaints(n *fleet.Node) (said []remark) {
	words, ready := b.nodeWords[n.Name], n.Ready().Status == corev1.ConditionTrue
	for _, key := range words.taints {
		switch {
		case isStatusTaint(key) && (!ready || b.time.Sub(n.Ready().Since) < settlesWithin):
		case key == taintScaleDown && b.time.Sub(words.scaledDown) < slowAfter:
		case key == taintScaleDown:
			said = append(said, remark{key: key, at: words.scaledDown, text: "the autoscaler has not removed it, and its taint " + key +
				" has kept pods away " + b.since(words.scaledDown)})
		case ready:
			said = append(said, fact("it still has the taint "+key))
		default:
			said = append(said, fact("it has the taint "+key))
		}
	}
	return said
}

// loneNodes explains the Nodes that no Machine accounts for, and the deleted ones that have left something behind.
// It also notes which of them are Ready.
func (b *builder) loneNodes() (found []symptom) {
	claimed, awaited := map[string]bool{}, map[string]bool{}
	for m := range b.fleet.Machines.All() {
		claimed[b.nodeName(m)] = true
		for _, n := range assess.Candidates(b.fleet, m) {
			awaited[n.Name] = true
		}
	}
	b.unlinked = map[bool][]string{}
	for _, n := range b.fleet.Nodes.Sorted() {
		if claimed[n.Name] || b.fleet.Machines.Unreadable(strings.TrimPrefix(n.Machine, b.source.Namespace+"/")) != "" {
			continue
		}
		if n.Ready().Status == corev1.ConditionTrue && n.Machine == "" {
			b.unlinked[n.ControlPlane] = append(b.unlinked[n.ControlPlane], n.Name)
		}
		s := b.reregistered(n)
		if s.cause == "" || awaited[n.Name] {
			s = b.loneNode(n)
		}
		if s.cause != "" {
			s.node, s.controlPlane = n.Name, n.ControlPlane
			found = append(found, s)
		}
	}
	for _, node := range distinct(slices.AppendSeq(slices.Collect(maps.Keys(b.pods)), maps.Keys(b.attachments))) {
		if b.nodeGone(node) && !b.mayBeNew(node) && !claimed[node] && len(b.stuckOn(node)) > 0 && b.deletedNodeInScope(node) {
			s := symptom{cause: Stranded, node: node, command: podsOn(node)}
			if len(b.pods[node]) == 0 {
				s.command = command("oc", "describe", "volumeattachment/"+b.attachments[node][0].Name)
			}
			found = append(found, s)
		}
	}
	return found
}

func (b *builder) loneNode(n *fleet.Node) symptom {
	s := symptom{cause: OrphanNode, command: describeNode(n.Name)}.saying(b.sayReady(n)...).saying(sayProviderID(n.ProviderID))
	switch requests := b.pendingFor(n.Name); {
	case b.troubleOf(fleet.KindNode, n.Name).Name != "":
		return s
	case !b.scope.has("", "", n.Name):
		return symptom{}
	case n.Ready().Status == corev1.ConditionTrue || b.machineUnread(n), n.NotReady() && b.taintedByHand(n):
		return b.nodeSymptom(n, nil)
	case len(requests) > 0:
		s = s.saying(remark{key: "csr", text: b.sayPending(requests)})
	}
	s.cause = UnlinkedNode
	if c := assess.NodeCheckOf(b.fleet, n); c != nil {
		s.next = []remark{fact("NodeHealthCheck " + c.Name + " covers it")}
	} else {
		s.next = []remark{fact("neither machineguard nor a MachineHealthCheck acts on it; if its host is gone for good, delete the Node")}
	}
	return s
}

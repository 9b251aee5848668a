package status

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/dump"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	// joinsWithin is the age up to which a change of a Machine's status may be its Node joining.
	joinsWithin = 24 * time.Hour
	deleteHook  = "validate-machine-delete.machineguard.io"
)

func (s *Snapshot) fromFiles() bool { return s.source.Files != nil }

// skippedFile returns a file that was not read and that may hold an object, or "". Without a name it is any of the kind.
func (s *Snapshot) skippedFile(kind, name string) string {
	for _, file := range s.skipped[kind] {
		if name == "" || file.MayHold(name) {
			return file.Path
		}
	}
	return ""
}

// knowsAll reports whether an object of the kind that was not seen does not exist.
func (s *Snapshot) knowsAll(kind string) bool {
	return !s.gaps.has(kind) && s.skippedFile(kind, "") == ""
}

// readFileLimits notes what the files leave open: the kinds that were read in part, and the Nodes that they do not show.
func (s *Snapshot) readFileLimits(ctx context.Context) {
	files := s.source.Files
	s.skipped = map[string][]dump.Unread{}
	for _, kind := range []string{fleet.KindMachine, fleet.KindMachineSet, fleet.KindHealthCheck, fleet.KindNode, kindRequest} {
		s.skipped[kind] = files.Unread(kind)
	}
	s.nodesListed = files.Gathered(fleet.KindNode).From
	for _, m := range s.fleet.Machines.Sorted() {
		if !s.knowsNodes() || m.NodeRef == "" || s.fleet.Nodes.Get(m.NodeRef) != nil || assess.LinkedNode(s.fleet, m) != nil {
			continue
		}
		unseen := s.explainUnseen(m)
		if unseen.cause == "" {
			continue
		}
		s.unseen[m.NodeRef] = unseen
		if !m.Failed() && !m.Deleting() {
			// A Node without conditions counts as neither Ready nor lost, so it uses up no budget and makes no outage.
			s.fleet.Nodes.Put(&fleet.Node{Meta: fleet.Meta{Name: m.NodeRef}, ProviderID: m.ProviderID})
		}
	}
	var hooks admissionv1.ValidatingWebhookConfigurationList
	if files.List(ctx, &hooks) == nil {
		s.hasDeleteHook = slices.ContainsFunc(hooks.Items, func(c admissionv1.ValidatingWebhookConfiguration) bool {
			return slices.ContainsFunc(c.Webhooks, func(h admissionv1.ValidatingWebhook) bool { return h.Name == deleteHook })
		})
	}
}

// explainUnseen says why a Machine's Node may exist although the files lack it. It is the zero symptom if the Node is gone.
func (s *Snapshot) explainUnseen(m *fleet.Machine) symptom {
	describe := describeNode(m.NodeRef)
	if file := s.skippedFile(fleet.KindNode, m.NodeRef); file != "" {
		return symptom{cause: NodeUnseen, command: describe}.
			saying(remark{key: "skipped", text: "Node " + m.NodeRef + " may be in " + file + ", which was skipped"})
	}
	updated := s.machineWords[m.Name].updated
	running := !m.Failed() && !m.Deleting() && !m.Stopped() && !m.Remediating
	if running && !s.nodesListed.IsZero() && !updated.Before(s.nodesListed) && updated.Sub(m.Created) < joinsWithin {
		said := "Node " + m.NodeRef + " is not in the files, and may have joined at " + text.Time(updated) + ", after the Nodes were listed"
		return symptom{cause: JustJoined, command: describe}.saying(remark{key: "joined", text: said})
	}
	return symptom{}
}

// unseenNode reports whether nothing is known of the Machine's Node, not even that it is gone.
func (s *Snapshot) unseenNode(m *fleet.Machine) bool { return s.unseen[m.NodeRef].cause != "" }

// machineUnread reports whether a Node's Machine was not seen, and may be in a file that was skipped. The Node may be nil.
func (s *Snapshot) machineUnread(n *fleet.Node) bool {
	return n != nil && n.Machine != "" && s.fleet.MachineOf(n) == nil && s.skippedFile(fleet.KindMachine, path.Base(n.Machine)) != ""
}

// mayBeNew reports whether all that is on a Node that the files lack came after the Nodes were listed.
func (s *Snapshot) mayBeNew(node string) bool {
	if s.nodesListed.IsZero() {
		return false
	}
	for _, pod := range s.pods[node] {
		if pod.CreationTimestamp.Time.Before(s.nodesListed) || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed {
			return false
		}
	}
	for _, a := range s.attachments[node] {
		if a.CreationTimestamp.Time.Before(s.nodesListed) {
			return false
		}
	}
	return true
}

// partGaps lists the kinds of which some objects were read, and others may not have been.
func (s *Snapshot) partGaps() (found []Gap) {
	for kind, files := range s.skipped {
		if len(files) > 0 && !s.gaps.has(kind) {
			found = append(found, Gap{Kind: kind, Why: "may be in " + files[0].Path + ", which was skipped", Partial: true})
		}
	}
	return found
}

// withoutUnread rewords a verdict, which takes what it was not given to be absent.
func (s *Snapshot) withoutUnread(message string, sub *subject) string {
	if !s.knowsAll(fleet.KindHealthCheck) {
		message = strings.Replace(message, "No MachineHealthCheck covers it", "Whether a MachineHealthCheck covers it was not read", 1)
	}
	if sub.lacksLease {
		message = strings.Replace(message, "Lease not renewed", "Lease not in the files", 1)
	}
	return message
}

// WhyNoMachines explains files that hold no Machine of the namespace.
func WhyNoMachines(ctx context.Context, files *dump.Dump, namespace string) error {
	var nodes corev1.NodeList
	var infrastructure configv1.Infrastructure
	// Files that lack these just give a plainer answer.
	_ = files.List(ctx, &nodes)
	_ = files.Get(ctx, client.ObjectKey{Name: "cluster"}, &infrastructure)
	var notReady []string
	linked := false
	for i := range nodes.Items {
		n := fleet.NewNode(&nodes.Items[i])
		linked = linked || n.Machine != ""
		if n.Ready().Status != corev1.ConditionTrue {
			notReady = append(notReady, n.Name)
		}
	}
	why := fmt.Sprintf("the files hold no Machine of namespace %q", namespace)
	const advice = "add the output of `oc get machines.machine.openshift.io -A -o yaml`"
	switch platform := infrastructure.Status.PlatformStatus; {
	case platform != nil && !linked && (platform.Type == configv1.NonePlatformType || platform.Type == configv1.ExternalPlatformType):
		why = "the cluster's platform is " + string(platform.Type) + ", so it has no Machines and nothing replaces its Nodes"
	case len(nodes.Items) > 0 && !linked:
		why += ", and no Node is linked to one, as on platform None or with hosts that you provision. If the cluster has Machines, " + advice
	default:
		why += ": " + advice
	}
	if len(notReady) > 0 {
		why += ". Of its " + text.Count(len(nodes.Items), "Node") + ", not Ready: " + text.Plain(text.List(notReady, 5))
	}
	return errors.New(why)
}

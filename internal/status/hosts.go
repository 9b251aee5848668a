package status

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	kindHost = "BareMetalHost"
	// rebootOnce asks for a reboot. With a suffix it keeps the host off until whoever set it removes it.
	rebootOnce = "reboot.metal3.io"
	rebootOurs = rebootOnce + "/machineguard"
)

// host is what a BareMetalHost says. The bare-metal provider copies none of it to the Machine, and writes no Event.
type host struct {
	name, state, errorType, errorMessage string
	// consumer names the Machine that it is assigned to.
	consumer string
	// power is "on" or "off" as last reported, or empty if it has no such field.
	power string
	// keptOff is true if spec.online is false.
	keptOff bool
	// reboots are the keys of its reboot annotations, and ourRequest is the value of ours.
	reboots    []string
	ourRequest string
	// uncontrolled says why the operator does not switch it; empty if it does.
	uncontrolled string
}

func hostOf(object unstructured.Unstructured) host {
	word := func(path ...string) string {
		found, _, _ := unstructured.NestedString(object.Object, path...)
		return found
	}
	h := host{
		name: object.GetName(), state: word("status", "provisioning", "state"), consumer: word("spec", "consumerRef", "name"),
		errorType: word("status", "errorType"), errorMessage: word("status", "errorMessage"),
		ourRequest: object.GetAnnotations()[rebootOurs],
	}
	if on, found, _ := unstructured.NestedBool(object.Object, "status", "poweredOn"); found {
		h.power = map[bool]string{true: "on", false: "off"}[on]
	}
	if online, found, _ := unstructured.NestedBool(object.Object, "spec", "online"); found {
		h.keptOff = !online
	}
	if h.state == "unmanaged" {
		h.uncontrolled = "is unmanaged"
	}
	for _, key := range slices.Sorted(maps.Keys(object.GetAnnotations())) {
		switch {
		case key == rebootOnce || strings.HasPrefix(key, rebootOnce+"/"):
			h.reboots = append(h.reboots, key)
		case key == "baremetalhost.metal3.io/paused", key == "baremetalhost.metal3.io/detached":
			h.uncontrolled = "has the annotation " + key
		}
	}
	return h
}

// cycling reports whether a power cycle has been asked for that the operator will carry out.
func (h host) cycling() bool { return len(h.reboots) > 0 && h.uncontrolled == "" }

// cycledByAnother is false once the BMC fails, as that power cycle may then never end.
func (h host) cycledByAnother() bool {
	return h.cycling() && h.errorMessage == "" && slices.ContainsFunc(h.reboots, func(key string) bool { return key != rebootOurs })
}

func (s *Snapshot) readHosts(ctx context.Context) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: kindHost + "List"})
	s.gaps.note(kindHost, s.source.Reader.List(ctx, &list, client.InNamespace(s.source.Namespace)))
	if s.fromFiles() {
		s.skipped[kindHost] = s.source.Files.Unread(kindHost)
	}
	s.hosts = map[string]host{}
	for _, item := range list.Items {
		s.hosts[item.GetName()] = hostOf(item)
	}
}

// ownHost is the zero host unless the Machine's was read and is not another's by now. The Machine may be nil.
func (s *Snapshot) ownHost(m *fleet.Machine) host {
	if m == nil {
		return host{}
	}
	if h := s.hosts[s.machineWords[m.Name].host]; h.consumer == "" || h.consumer == m.Name {
		return h
	}
	return host{}
}

// withHost adds what a Machine's host says. That may give a cause to a symptom that had none.
func (b *builder) withHost(s symptom, m *fleet.Machine) symptom {
	name, h := b.machineWords[m.Name].host, b.ownHost(m)
	if name == "" {
		return s
	}
	waitsForHost := slices.Contains([]Cause{Provisioning, NotJoining, Deleting, DeletionStuck}, s.cause)
	switch {
	case h.errorMessage == "":
	case s.cause == Provisioning || s.cause == NotJoining:
		s.cause = CreateError
	case waitsForHost:
		s.cause = DeleteError
	case s.cause == "":
		// Its Node serves, but a fence would fail.
		s.cause, s.serious = HostError, b.fleet.Config().For(m.Labels).Repair.Fences()
	}
	if waitsForHost || s.cause == HostError || s.cause == PowerCycle {
		s.command = b.oc("describe", "baremetalhost/"+name)
	}
	if h.name == "" {
		return s.saying(b.sayNoHost(name, waitsForHost)...)
	}
	// First, so that they are not the lines that are cut.
	s.facts = slices.Concat(h.sayState(waitsForHost), h.sayPower(s.cause), s.facts)
	return b.withPowerOn(s, m, h)
}

func (b *builder) sayNoHost(name string, waitsForHost bool) []remark {
	switch other := b.hosts[name].consumer; {
	case other != "":
		return []remark{{key: "reassigned", text: "its BareMetalHost " + name + " now belongs to Machine " + other}}
	case b.knowsAll(kindHost):
		return []remark{{key: "no host", text: "its BareMetalHost " + name + " does not exist, which does not mean that the host is off"}}
	case waitsForHost:
		return []remark{{key: "host", text: "see its BareMetalHost " + name + " for the state of the host, and any error"}}
	}
	return nil
}

func (h host) sayState(waitsForHost bool) []remark {
	said := "its BareMetalHost " + h.name + " is in the state " + quote(h.state)
	switch {
	case h.errorMessage != "" && h.errorType != "":
		said += ", with the error " + quote(h.errorMessage) + " (" + text.Clip(h.errorType, 60) + ")"
	case h.errorMessage != "":
		said += ", with the error " + quote(h.errorMessage)
	case !waitsForHost:
		return nil
	}
	return []remark{{key: "host" + h.state + withoutIDs(h.errorMessage, h.name), text: said}}
}

func (h host) sayPower(cause Cause) (said []remark) {
	about, reported := "its BareMetalHost "+h.name, ""
	if h.power != "" {
		reported = "; it was last reported " + h.power
	}
	switch {
	case h.uncontrolled != "" && (cause == NodeDown || len(h.reboots) > 0):
		return []remark{{key: "uncontrolled", text: about + " " + h.uncontrolled + ", so nothing in the cluster can switch it off or on"}}
	case h.keptOff && cause == NodeDown:
		return []remark{{key: "kept off" + h.power, text: about + " has spec.online false" + reported}}
	}
	for _, key := range h.reboots {
		asks := "someone else is power-cycling " + about + ", which stays off until they remove the annotation " + key
		switch key {
		case rebootOurs:
			asks = "machineguard is power-cycling " + about + ", which stays off while it has the annotation " + key
		case rebootOnce:
			asks = "someone else is rebooting " + about + ", with the annotation " + key
		}
		said = append(said, remark{key: withoutIDs(asks, h.name) + h.power, text: asks + reported})
	}
	return said
}

// withPowerOn is for our annotation when no fence is going to remove it.
func (b *builder) withPowerOn(s symptom, m *fleet.Machine, h host) symptom {
	forgotten := b.knowsAll(fleet.KindRepair) && b.fleet.OpenFenceOf(m.Instance()) == nil
	if !slices.Contains(h.reboots, rebootOurs) || m.Deleting() || !forgotten && b.idle == "" {
		return s
	}
	object := "baremetalhost/" + h.name
	return s.offering(Remedy{
		Kind: PowerOnHost, Object: h.name, Purpose: "To let the host power on, since no running fence will do that",
		Commands: []string{b.oc("annotate", object, rebootOurs+"-")},
		Undo:     b.oc("annotate", object, rebootOurs+"="+h.ourRequest), UndoWhen: "To power it off again",
	})
}

package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/schema"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	kindHealthCheck = "MachineHealthCheck"
	kindMachineSet  = "MachineSet"
	kindMachine     = "Machine"
	kindPolicy      = "GuardPolicy"

	machineAPI    = "machine.openshift.io/v1beta1"
	obsoleteGroup = "healthchecking.openshift.io"
)

type identity struct{ apiVersion, kind string }

var (
	ours = []identity{
		{machineAPI, kindHealthCheck}, {machineAPI, kindMachineSet}, {machineAPI, kindMachine}, {"machineguard.io/v1alpha1", kindPolicy},
	}
	autoscaler = identity{"autoscaling.openshift.io/v1beta1", "MachineAutoscaler"}
)

func (id identity) group() string {
	group, _, _ := strings.Cut(id.apiVersion, "/")
	return group
}

// take sorts a document: one of ours, a list, a botched one of ours, or somebody else's.
func (p *piece) take(n *document.Node, id identity, namespace string) {
	if items := n.Get("items"); items != nil && items.Kind == document.List && (id.kind == "" || strings.HasSuffix(id.kind, "List")) {
		if len(n.Repeats) > 0 {
			p.refuse(n, id.kind, n.Repeats[0].Line, n.Repeats[0].Key, joined)
		}
		// The items of a typed list may leave their kind out.
		for _, item := range items.Items {
			p.take(item, identity{cmp.Or(item.Word("apiVersion"), id.apiVersion), cmp.Or(item.Word("kind"), strings.TrimSuffix(id.kind, "List"))}, namespace)
		}
		return
	}
	if id == autoscaler {
		p.objects = append(p.objects, readAutoscaler(n))
		return
	}
	for _, known := range ours {
		if id == known {
			p.objects = append(p.objects, readObject(p.file, id.kind, n, namespace))
			return
		}
	}
	if meant, field, problem := botched(n, id); problem != "" {
		_, line := n.Find(field)
		p.refuse(n, meant, line, field, problem)
		return
	}
	p.skipOther(n, id)
}

const joined = `duplicate key: oc would silently keep only the last value; put "---" between documents`

func (p *piece) refuse(n *document.Node, kind string, line int, field, message string) {
	o := newObject(p.file, kind, n)
	o.add(Finding{Line: line, Severity: SeverityInvalid, Field: field, Message: message})
	p.objects = append(p.objects, o)
}

// botched explains a document that was meant to be of a kind of ours, but that no cluster would take as one.
func botched(n *document.Node, id identity) (meant, field, problem string) {
	if id.kind == "" {
		for _, f := range n.Fields {
			if schema.Resembles(f.Key, "kind") {
				id.kind, field = f.Value.Text, f.Key
			}
		}
	}
	for _, known := range ours {
		sameGroup := strings.EqualFold(id.group(), known.group())
		// Other projects have Machines too, and the Cluster API has health checks.
		distinctive := known.kind == kindHealthCheck && !strings.HasSuffix(id.group(), "cluster.x-k8s.io")
		switch {
		case id.kind == "" && sameGroup && n.Get("metadata") != nil:
			return "object", "kind", "is required"
		case !schema.Resembles(id.kind, known.kind) || !distinctive && id.apiVersion != "" && !schema.Resembles(id.group(), known.group()):
		case field != "":
			return known.kind, field, "unknown field; did you mean kind?"
		case id.group() == obsoleteGroup:
			return known.kind, "apiVersion", fmt.Sprintf("%s is an obsolete API group, which clusters no longer serve; use %s", text.Quote(id.apiVersion), known.apiVersion)
		case id.apiVersion == "":
			return known.kind, "apiVersion", "is required; use " + known.apiVersion
		case id.apiVersion != known.apiVersion:
			return known.kind, "apiVersion", fmt.Sprintf("%s does not serve this kind; use %s", text.Quote(id.apiVersion), known.apiVersion)
		default:
			return known.kind, "kind", fmt.Sprintf("%s is not a kind; use %s", text.Quote(id.kind), known.kind)
		}
	}
	return "", "", ""
}

// skipOther counts a document that is not ours, and points out the health checks that go unjudged with it.
func (p *piece) skipOther(n *document.Node, id identity) {
	for _, repeat := range n.Repeats {
		if repeat.Key == "kind" {
			p.refuse(n, text.Clip(id.kind, 63), repeat.Line, repeat.Key, joined)
		}
	}
	what := text.Clip(id.kind, 63)
	switch {
	case id.kind == "":
		what = "document that is not a Kubernetes object"
	case strings.HasSuffix(id.group(), "cluster.x-k8s.io"):
		what += " of the Cluster API"
	}
	p.skipped = append(p.skipped, what)
	for _, inner := range embedded(n, nil) {
		o := newObject(p.file, kindHealthCheck, inner)
		if n.Kind == document.List {
			o.add(Finding{Line: inner.Line, Severity: SeverityInvalid, Message: `is in a bare list, which oc cannot read; use "kind: List" with items, or "---" between documents`})
		} else {
			o.skip(inner.Line, "", "is inside a "+what+", and is not judged; check what that renders")
		}
		p.objects = append(p.objects, o)
	}
}

// embedded finds the health checks inside a Template, a SyncSet or the like. A mere reference has no metadata.
func embedded(n *document.Node, found []*document.Node) []*document.Node {
	if n.Word("kind") == kindHealthCheck && n.Word("apiVersion") == machineAPI && n.Get("metadata") != nil {
		return append(found, n)
	}
	for _, item := range n.Items {
		found = embedded(item, found)
	}
	for _, f := range n.Fields {
		found = embedded(f.Value, found)
	}
	return found
}

package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/wrapper"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	kindHealthCheck = "MachineHealthCheck"
	kindMachineSet  = "MachineSet"
	kindMachine     = "Machine"
	kindPolicy      = "GuardPolicy"
	kindNodeCheck   = "NodeHealthCheck"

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

func apiVersionOf(kind string) string {
	return ours[slices.IndexFunc(ours, func(id identity) bool { return id.kind == kind })].apiVersion
}

func (id identity) group() string {
	group, _, _ := strings.Cut(id.apiVersion, "/")
	return group
}

// objectCost is what each object, and each finding on it, takes from its document's budget. Aliases could otherwise
// make millions of tiny ones.
const objectCost = 200

// take sorts a document: a list, a wrapper, one of ours, a botched one of ours, or somebody else's.
// The items of a typed list may leave out what is implied.
func (p *piece) take(c wrapper.Content, implied identity) {
	n := c.Node
	if !p.budget.Spend(objectCost) {
		return
	}
	id := identity{cmp.Or(c.Mark(n.Word("apiVersion")), implied.apiVersion), cmp.Or(c.Mark(n.Word("kind")), implied.kind)}
	known := slices.IndexFunc(ours, func(x identity) bool {
		return x == id || x.kind == id.kind && c.Wrapped() && wrapper.IsUnknown(id.apiVersion)
	})
	if known >= 0 && p.stray && !c.Wrapped() && wrapper.Partial(n) {
		// It may be a PolicyGenerator's manifest, or a patch that something else applies.
		c.Context, c.Patch = wrapper.Context{Audience: "patch " + p.file, Templated: p.template}, wrapper.MergePatch(n)
	}
	if known >= 0 && p.template && !c.Wrapped() {
		// Something will render it, as ACM's PolicyGenerator does its manifests.
		c.Context = wrapper.Context{Audience: "template", Templated: true}
	}
	switch items := n.Get("items"); {
	case c.Removed:
		p.skipRemoved(n, id)
	case items != nil && items.Kind == document.List && (id.kind == "" || strings.HasSuffix(id.kind, "List")):
		if len(n.Repeats) > 0 {
			p.refuse(n, id.kind, n.Repeats[0].Line, n.Repeats[0].Key, joined)
		}
		for _, item := range items.Items {
			p.take(wrapper.Content{Context: c.Context, Node: item}, identity{id.apiVersion, strings.TrimSuffix(id.kind, "List")})
		}
	case id == autoscaler && c.Patch == nil:
		p.objects = append(p.objects, readAutoscaler(p.file, c))
	case id.kind == kindNodeCheck && id.group() == "remediation.medik8s.io" && c.Patch == nil:
		o := newObject(p.file, id.kind, c.MarkExpressions(n))
		o.id = o.Name
		p.objects = append(p.objects, o)
	case known >= 0:
		o := readObject(p.file, id.kind, c, p.namespace)
		p.budget.Spend(objectCost * len(o.Findings))
		p.objects = append(p.objects, o)
	case c.Wrapped() && wrapper.Hides(c.MarkExpressions(n), "kind"):
		p.passOver(n, "object", "comes from a template expression, and is not judged"+renderIt)
	default:
		if meant, field, problem := botched(n, id); problem != "" {
			_, _, line := n.Find(field)
			p.refuse(n, meant, line, field, problem)
		} else {
			p.open(c, id)
		}
	}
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
			if text.Resembles(f.Key, "kind") {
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
		case !text.Resembles(id.kind, known.kind) || !distinctive && id.apiVersion != "" && !text.Resembles(id.group(), known.group()):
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

package check

import (
	"cmp"
	"fmt"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/schema"
	"github.com/machineguard/machineguard/internal/check/wrapper"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// object is a document of a kind that we read. It may be in several clusters, so judging never changes it.
type object struct {
	Result
	wrapper.Context
	facts
	// id is its name in the fleet, and empty if it is invalid or skipped. A MachineAutoscaler goes by its set's name.
	id string
	// named is true if its file was named on the command line.
	named  bool
	hidden hidden

	// patch is set in place of the facts, which follow once the cluster is known.
	patch *wrapper.Patch
	// node is kept for a patch, and for a check or a policy to give its findings their lines.
	node *document.Node
	// json is kept for a set or a policy, which may be patched.
	json []byte
	// malformed holds the findings on a set's template, until the policy is known that gives them their outcome.
	malformed []Finding
	// replicas is where a set gives its size.
	replicas Finding
}

// facts is what verdicts depend on. One of the pointers is set.
type facts struct {
	check   *policies.HealthCheck
	machine *fleet.Machine
	policy  *fleet.Policy
	scaling *scaling
	set     *fleet.MachineSet
	pool    Pool
	// sized is true if the set names its replicas.
	sized bool
}

// scaling is what, on a cluster, a MachineAutoscaler's operator writes on the MachineSet.
type scaling struct{ min, max int }

func fileOf(n *document.Node, file string) string { return cmp.Or(n.File, file) }

func newObject(file, kind string, n *document.Node) *object {
	return &object{Result: Result{
		File: fileOf(n, file), Line: n.Line, Kind: kind, Name: text.Clip(n.Get("metadata").Word("name"), 253), Verdict: Admit, Findings: []Finding{},
	}}
}

func readObject(file, kind string, c wrapper.Content, namespace string) *object {
	n := c.MarkExpressions(c.Node)
	o := newObject(file, kind, n)
	if o.Context = c.Context; c.Patch != nil {
		o.id, o.patch, o.node = cmp.Or(o.Name, wrapper.Unknown), c.Patch, n
		return o
	}
	o.read(n, namespace)
	return o
}

func (o *object) read(n *document.Node, namespace string) {
	if o.Wrapped() && wrapper.Hides(n) {
		n = o.literal(n)
	}
	applied := schema.Apply(o.Kind, n)
	for _, p := range applied.Problems {
		f := o.at(n, p.Field)
		f.Line, f.Severity, f.Field, f.Message = p.Line, SeverityInvalid, text.Clip(p.Field, 400), p.Message
		if p.Dropped {
			f.Severity = SeverityWarning
		}
		o.add(f)
	}
	if applied.JSON == nil {
		return
	}
	if own := n.Get("metadata").Word("namespace"); o.Kind != kindPolicy && own != "" && own != namespace {
		f := o.at(n, "metadata.namespace")
		f.Message = fmt.Sprintf("%s is not the Machines' namespace, so the stock controllers ignore it and it is not judged; use %s, or pass --namespace",
			text.Quote(own), namespace)
		o.skip(f)
		return
	}
	if err := o.extract(applied.JSON, n); err != nil {
		o.add(Finding{Line: n.Line, Severity: SeverityInvalid, Message: err.Error()})
		return
	}
	o.id = cmp.Or(o.id, o.Name)
	o.checkAnnotations(n)
}

// at starts a finding on a field.
func (o *object) at(n *document.Node, field string) Finding {
	_, file, line := n.Find(field)
	return Finding{File: file, Line: line, Field: field}
}

// extract clears the resourceVersion, so that what a file says outranks what the cluster has.
func (o *object) extract(data []byte, n *document.Node) error {
	switch o.Kind {
	case kindHealthCheck:
		o.check, o.node = policies.Parse(data), n
	case kindMachine:
		var machine machinev1.Machine
		if err := json.Unmarshal(data, &machine); err != nil {
			return err
		}
		machine.Name, machine.ResourceVersion = cmp.Or(o.id, machine.Name), ""
		o.machine = fleet.NewMachine(&machine)
	case kindMachineSet:
		var set machinev1.MachineSet
		if err := json.Unmarshal(data, &set); err != nil {
			return err
		}
		set.Name, set.ResourceVersion = cmp.Or(o.id, set.Name), ""
		o.set, o.pool, o.json = fleet.NewMachineSet(&set), NewPool(&set), data
		o.sized, o.replicas = n.Get("spec").Word("replicas") != "", o.at(n, "spec.replicas")
		const field = "spec.template.metadata.annotations"
		for _, bad := range config.MalformedAnnotations(set.Spec.Template.Annotations) {
			f := o.at(n, field+"."+bad.Key)
			f.Rule, f.Field, f.Message = admit.RuleMalformedAnnotation, field, bad.String()
			o.malformed = append(o.malformed, f)
		}
	case kindPolicy:
		var policy v1alpha1.GuardPolicy
		if err := json.Unmarshal(data, &policy); err != nil {
			return err
		}
		policy.ResourceVersion, policy.UID = "", ""
		o.policy, o.json, o.node = fleet.NewPolicy(&policy), data, n
	}
	return nil
}

func readAutoscaler(file string, c wrapper.Content) *object {
	n := c.MarkExpressions(c.Node)
	o := newObject(file, autoscaler.kind, n)
	count := func(field string) int {
		value := cmp.Or(n.Get("spec", field), &document.Node{})
		whole, _ := value.Scalar.(int64)
		return int(whole)
	}
	o.Context, o.scaling = c.Context, &scaling{count("minReplicas"), count("maxReplicas")}
	o.hidden.size = wrapper.Hides(n, "spec", "maxReplicas")
	if target := n.Get("spec", "scaleTargetRef").Word("name"); !wrapper.IsUnknown(target) {
		o.id = target
	}
	return o
}

func (o *object) skip(why Finding) {
	why.Severity = SeverityWarning
	o.add(why)
	o.Verdict = Skipped
}

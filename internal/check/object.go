package check

import (
	"fmt"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/schema"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// object is a document of a kind that we read. If it is valid, one of its facts is set.
type object struct {
	Result

	check *policies.HealthCheck
	// node is kept for a check, to give its findings their lines.
	node    *document.Node
	machine *fleet.Machine
	set     *fleet.MachineSet
	// malformed holds the findings on a set's template, until the policy is known that gives them their outcome.
	malformed []Finding
	// sized is true if the set names its replicas.
	sized  bool
	policy *fleet.Policy
	// scales is the set that a MachineAutoscaler may grow to maxReplicas.
	scales      string
	maxReplicas int
}

func newObject(file, kind string, n *document.Node) *object {
	return &object{Result: Result{
		File: file, Line: n.Line, Kind: kind, Name: text.Clip(n.Get("metadata").Word("name"), 253), Verdict: Admit, Findings: []Finding{},
	}}
}

func readObject(file, kind string, n *document.Node, namespace string) *object {
	o := newObject(file, kind, n)
	applied := schema.Apply(kind, n)
	for _, p := range applied.Problems {
		severity := SeverityInvalid
		if p.Dropped {
			severity = SeverityWarning
		}
		o.add(Finding{Line: p.Line, Severity: severity, Field: text.Clip(p.Field, 400), Message: p.Message})
	}
	if applied.JSON == nil {
		return o
	}
	if own := n.Get("metadata").Word("namespace"); kind != kindPolicy && own != "" && own != namespace {
		_, line := n.Find("metadata.namespace")
		o.skip(line, "metadata.namespace", fmt.Sprintf("%s is not the Machines' namespace, so the stock controllers ignore it and it is not judged; use %s, or pass --namespace",
			text.Quote(own), namespace))
		return o
	}
	if err := o.extract(applied.JSON, n); err != nil {
		o.add(Finding{Line: n.Line, Severity: SeverityInvalid, Message: err.Error()})
	}
	return o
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
		machine.ResourceVersion = ""
		o.machine = fleet.NewMachine(&machine)
	case kindMachineSet:
		var set machinev1.MachineSet
		if err := json.Unmarshal(data, &set); err != nil {
			return err
		}
		set.ResourceVersion = ""
		o.set, o.sized = fleet.NewMachineSet(&set), n.Get("spec").Word("replicas") != ""
		const field = "spec.template.metadata.annotations"
		for _, bad := range config.MalformedAnnotations(set.Spec.Template.Annotations) {
			_, line := n.Find(field + "." + bad.Key)
			o.malformed = append(o.malformed, Finding{Line: line, Rule: fleet.RuleMalformedAnnotation, Field: field, Message: bad.String()})
		}
	case kindPolicy:
		var policy v1alpha1.GuardPolicy
		if err := json.Unmarshal(data, &policy); err != nil {
			return err
		}
		policy.ResourceVersion = ""
		o.policy = fleet.NewPolicy(&policy)
	}
	return nil
}

// readAutoscaler supplies what, on a cluster, its operator writes on the MachineSet.
func readAutoscaler(n *document.Node) *object {
	o := &object{Result: Result{Kind: autoscaler.kind}, scales: n.Get("spec").Get("scaleTargetRef").Word("name")}
	if limit := n.Get("spec").Get("maxReplicas"); limit != nil {
		replicas, _ := limit.Scalar.(int64)
		o.maxReplicas = int(replicas)
	}
	return o
}

func (o *object) skip(line int, field, why string) {
	o.add(Finding{Line: line, Severity: SeverityWarning, Field: field, Message: why})
	o.Verdict = Skipped
}

package check

import (
	"fmt"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/wrapper"
)

// storedTarget returns the cluster's own version of what a patch names, or nil.
func (o *object) storedTarget(in Input, report *Report) *object {
	if own := o.node.Get("metadata").Word("namespace"); in.Stored == nil || wrapper.IsUnknown(o.id) || own != "" && own != in.Namespace {
		return nil
	}
	data, err := in.Stored(apiVersionOf(o.Kind), o.Kind, o.id)
	if err != nil {
		report.unreadable(o.File, o.Line, fmt.Sprintf("reading the %s from the cluster: %v", o.describe(), err))
	}
	if data == nil {
		return nil
	}
	return &object{json: data}
}

// applyTo returns the object that a patch makes of its target. Without one, no more is known than the patch says,
// unless it creates the object.
func (o *object) applyTo(target *object, namespace string) *object {
	patched := &object{Result: o.Result, Context: o.Context}
	patched.Findings = []Finding{}
	if o.patch.Caveat != "" {
		patched.add(Finding{Line: o.Line, Severity: SeverityWarning, Message: o.patch.Caveat})
	}
	base := target.document()
	switch {
	case base != nil:
		base, patched.hidden = base.MovedTo(o.node), target.hidden
	case o.patch.Creates && !wrapper.IsUnknown(o.id):
		base = o.node.Empty(document.Map)
	default:
		base, patched.hidden.target = wrapper.Unseen(o.node), true
		if o.Kind == kindHealthCheck || o.Kind == kindPolicy {
			patched.add(Finding{Line: o.Line, Severity: SeverityWarning,
				Message: "is patched here, and the whole object is not in the input, so only the fields that the patch sets are judged"})
		}
	}
	n, err := o.patch.Apply(base, o.Context)
	if err != nil {
		patched.add(Finding{Line: o.Line, Severity: SeverityInvalid, Message: "its patch " + err.Error()})
		return patched
	}
	patched.read(n, namespace)
	return patched
}

// document returns the object's fields, if they were kept. It may be called on nil.
func (o *object) document() *document.Node {
	if o == nil {
		return nil
	}
	if nodes, _ := document.ParseAll(o.json); len(nodes) > 0 {
		return nodes[0]
	}
	return o.node
}

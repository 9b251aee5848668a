package fleet

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// NodeCheck is a medik8s NodeHealthCheck. A paused one counts like any other, as it finishes what it has begun.
type NodeCheck struct {
	Meta
	// Selector selects nothing if the one in the spec is invalid.
	Selector labels.Selector
	// Disabled is true when its operator says that it does nothing, as when its template is missing.
	Disabled bool
}

// NewNodeCheck extracts the facts.
func NewNodeCheck(in *unstructured.Unstructured) *NodeCheck {
	phase, _, _ := unstructured.NestedString(in.Object, "status", "phase")
	c := &NodeCheck{Meta: MetaOf(in), Selector: labels.Nothing(), Disabled: phase == "Disabled"}
	var typed metav1.LabelSelector
	raw, _, err := unstructured.NestedMap(in.Object, "spec", "selector")
	if err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &typed) == nil {
		if selector, err := metav1.LabelSelectorAsSelector(&typed); err == nil {
			c.Selector = selector
		}
	}
	return c
}

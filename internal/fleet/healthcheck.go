package fleet

import (
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/machineguard/machineguard/policies"
)

// HealthCheck is a stored MachineHealthCheck.
type HealthCheck struct {
	Meta
	Check CheckSpec
}

// CheckSpec is a *policies.HealthCheck without its timeouts and its budget: what the stock controller will do with
// those is for package assess to say.
type CheckSpec interface {
	Selects(machineLabels map[string]string) bool
	AnnotationKeys() iter.Seq[string]
	Paused() bool
	RemediationOff() bool
	RemediatesExternally() bool
	MaxUnhealthy() string
}

// NewHealthCheck takes the object untyped, because the stock Go type cannot decode all that the API server stores.
func NewHealthCheck(in *unstructured.Unstructured) *HealthCheck {
	// The object was decoded from JSON, so it encodes.
	raw, _ := in.MarshalJSON()
	return &HealthCheck{Meta: MetaOf(in), Check: policies.ParseStored(raw)}
}

package fleet

import (
	"bytes"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

// Approval is a person's leave to go ahead with one action.
type Approval struct {
	Reason string
	// Given is when whoever set it last wrote to the object, by the API server's clock; zero if that is not known.
	Given time.Time
}

// approvalOf returns nil for an object that has none.
func approvalOf(o metav1.Object) *Approval {
	reason, given := o.GetAnnotations()[v1alpha1.AnnotationApprove]
	if !given {
		return nil
	}
	a := &Approval{Reason: text.Clip(reason, 1024)}
	for _, entry := range o.GetManagedFields() {
		if entry.Time != nil && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+v1alpha1.AnnotationApprove+`"`)) {
			a.Given = entry.Time.Time
		}
	}
	return a
}

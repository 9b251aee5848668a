package watch

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// refusingNodeChecks is an empty cluster that fails every list of NodeHealthChecks.
type refusingNodeChecks struct {
	client.Reader
	err error
}

func (r refusingNodeChecks) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if list.GetObjectKind().GroupVersionKind().Group == nodeCheckKind.Group {
		return r.err
	}
	return nil
}

func TestAReaderNeedsNoNodeHealthChecks(t *testing.T) {
	for refusal, passes := range map[error]bool{
		&meta.NoKindMatchError{}:                                true,
		apierrors.NewForbidden(schema.GroupResource{}, "", nil): true,
		apierrors.NewServiceUnavailable("down"):                 false,
	} {
		if _, err := Load(t.Context(), refusingNodeChecks{err: refusal}, "machines"); (err == nil) != passes {
			t.Errorf("%v: got %v", refusal, err)
		}
	}
}

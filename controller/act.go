package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/probe"
)

// carryOut makes the writes that a verdict from watched facts asks for, if live facts agree. It returns the live verdict.
func (s *shared) carryOut(ctx context.Context, c *decide.Case, v decide.Verdict) (decide.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	write := s.note
	if v.Repair != nil {
		write = s.repair
	}
	v, err := write(ctx, c)
	if errors.Is(err, errMoot) || apierrors.IsNotFound(err) {
		return decide.Verdict{Revisit: time.Now().Add(retryPause)}, nil
	}
	return v, err
}

// note sets the annotations that a verdict asks for.
func (s *shared) note(ctx context.Context, c *decide.Case) (decide.Verdict, error) {
	if err := s.rereadNode(ctx, c); err != nil {
		return decide.Verdict{}, err
	}
	v := c.Decide(time.Now())
	if v.State == decide.Due {
		v.Revisit = time.Now()
	}
	if len(v.Notes) == 0 {
		return v, nil
	}
	return v, s.annotate(ctx, c.Machine, v.Notes)
}

// repair is the fourth invariant: read live, record, look at the Node once more, and act under preconditions.
func (s *shared) repair(ctx context.Context, c *decide.Case) (decide.Verdict, error) {
	if err := s.reread(ctx, c); err != nil {
		return decide.Verdict{}, err
	}
	v, record, err := s.ledger.open(ctx, c)
	if record == nil {
		return v, err
	}
	defer s.ledger.release(record.Name)

	// Writing the record took time, and no precondition on the Machine covers its Node.
	if err := s.rereadNode(ctx, c); err != nil {
		return v, errors.Join(err, s.ledger.abandon(ctx, record, probe.Describe(err)))
	}
	if last := c.Decide(time.Now()); last.State != decide.Due || last.Repair.Action != record.Spec.Action {
		return last, s.ledger.abandon(ctx, record, "the facts changed: "+last.Message)
	}
	if err := s.execute(ctx, c, record.Spec.Action); err != nil {
		if refused(err) {
			err = errors.Join(err, s.ledger.abandon(ctx, record, probe.Describe(err)))
		}
		// Otherwise it may have been done, and the record stays pending until a read tells.
		return v, err
	}
	return decide.Verdict{}, s.ledger.complete(ctx, record)
}

// refused reports whether the API server has said that it did not do it.
func refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code >= http.StatusBadRequest && status.Status().Code < http.StatusInternalServerError
}

func (s *shared) execute(ctx context.Context, c *decide.Case, action v1alpha1.RepairAction) error {
	switch action {
	case v1alpha1.ActionDeleteMachine:
		return s.remove(ctx, s.machineObject(c.Machine.Name), c.Machine.Meta)
	case v1alpha1.ActionDeleteNode:
		return s.remove(ctx, nodeObject(c.Node.Name), c.Node.Meta)
	default:
		// The stock controller does not cordon when it skips the drain.
		if n := c.Node; n != nil && !n.Cordoned {
			cordon := guardedPatch{Metadata: guard(n.Meta), Spec: &corev1.NodeSpec{Unschedulable: true}}
			if err := s.Client.Patch(ctx, nodeObject(n.Name), cordon); err != nil {
				return fmt.Errorf("cordoning Node %s: %w", n.Name, err)
			}
		}
		return s.annotate(ctx, c.Machine, map[string]string{fleet.AnnotationExcludeDraining: "machineguard"})
	}
}

func (s *shared) remove(ctx context.Context, object client.Object, as fleet.Meta) error {
	if err := s.Client.Delete(ctx, object, client.Preconditions{UID: &as.UID, ResourceVersion: &as.ResourceVersion}); err != nil {
		return fmt.Errorf("deleting %s: %w", as.Name, err)
	}
	return nil
}

func (s *shared) annotate(ctx context.Context, m *fleet.Machine, annotations map[string]string) error {
	patch := guardedPatch{Metadata: guard(m.Meta)}
	patch.Metadata.Annotations = annotations
	if err := s.Client.Patch(ctx, s.machineObject(m.Name), patch); err != nil {
		return fmt.Errorf("annotating Machine %s: %w", m.Name, err)
	}
	return nil
}

func (s *shared) machineObject(name string) *machinev1.Machine {
	return &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}}
}

func nodeObject(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// guardedPatch is a merge patch that applies to one version of one object, and leaves all other fields alone.
type guardedPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     *corev1.NodeSpec  `json:"spec,omitempty"`
}

func guard(m fleet.Meta) metav1.ObjectMeta {
	return metav1.ObjectMeta{UID: m.UID, ResourceVersion: m.ResourceVersion}
}

func (guardedPatch) Type() types.PatchType { return types.MergePatchType }

func (p guardedPatch) Data(client.Object) ([]byte, error) { return json.Marshal(p) }

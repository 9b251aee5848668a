package webhook

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
)

// annotated is an object of any kind.
type annotated struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
}

// watchPeople notes who steps in, and warns of an annotation that will not do what was meant. It never refuses a request.
func (g guard) watchPeople(req admission.Request) (d decision, _ error) {
	var object, old struct {
		annotated
		Spec struct {
			Taints []corev1.Taint `json:"taints"`
		} `json:"spec"`
	}
	if err := errors.Join(decodeIfAny(req.Object, &object), decodeIfAny(req.OldObject, &old)); err != nil {
		return d, fmt.Errorf("decoding the %s: %w", req.Kind.Kind, err)
	}
	kind, annotations := req.Kind.Kind, object.Metadata.Annotations
	d.Notes = newStrays(kind, "", annotations, old.Metadata.Annotations)
	if kind == fleet.KindPolicy {
		var err error
		d.interventions, err = policyInterventions(req)
		return d, err
	}
	d.interventions = admit.ByAnnotation(kind, old.Metadata.Annotations, annotations)
	d.interventions = append(d.interventions, admit.ByTaint(old.Spec.Taints, object.Spec.Taints)...)
	for _, i := range d.interventions {
		if i.Reason == v1alpha1.InterventionApproved {
			g.view.Read(func(f *fleet.Fleet) {
				d.Notes = append(d.Notes, admit.ApprovalWarnings(f, kind, req.Name, i.Approval, time.Now())...)
			})
		}
	}
	return d, nil
}

func policyInterventions(req admission.Request) ([]admit.Intervention, error) {
	var policy, old *v1alpha1.GuardPolicy
	if err := errors.Join(decodeIfAny(req.Object, &policy), decodeIfAny(req.OldObject, &old)); err != nil {
		return nil, fmt.Errorf("decoding the GuardPolicy: %w", err)
	}
	return admit.ByPolicy(old, policy), nil
}

// decodeIfAny allows for a create, which has no old object, and for a delete, which has no new one.
func decodeIfAny[T any](object runtime.RawExtension, into *T) error {
	if len(object.Raw) == 0 {
		return nil
	}
	return kjson.Unmarshal(object.Raw, into)
}

// newStrays leaves out what was there before, so that whoever makes the next change is not warned again. old may be nil.
func newStrays(kind, path string, annotations, old map[string]string) []string {
	return strayNotes(path, config.StrayAnnotations(kind, annotations), config.StrayAnnotations(kind, old))
}

func strayNotes(path string, strays, before []config.Stray) (notes []string) {
	for _, s := range strays {
		if !slices.Contains(before, s) {
			notes = append(notes, path+"metadata.annotations: "+s.String())
		}
	}
	return notes
}

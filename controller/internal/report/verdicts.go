package report

import (
	"cmp"
	"context"
	"slices"
	"sync"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// Verdicts holds the latest on every object in trouble, and announces each new hold.
type Verdicts struct {
	Events Events
	// changed is called when there is something new to show.
	changed func()

	mu       sync.Mutex
	verdicts map[key]decide.Verdict
}

type key struct {
	kind, name string
	// report keeps the reports apart from the reconcilers' verdicts, so that neither removes the other's.
	report bool
}

// Set replaces the verdict on an object. The zero Verdict removes it.
func (l *Verdicts) Set(ctx context.Context, about fleet.Ref, v decide.Verdict) {
	l.set(ctx, about, false, v)
}

// setReports replaces all the reports.
func (l *Verdicts) setReports(ctx context.Context, reports map[fleet.Ref]decide.Verdict) {
	standing := map[key]bool{}
	for about, v := range reports {
		l.set(ctx, about, true, v)
		standing[key{about.Kind, about.Name, true}] = true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for k := range l.verdicts {
		if k.report && !standing[k] {
			delete(l.verdicts, k)
			l.changed()
		}
	}
}

func (l *Verdicts) set(ctx context.Context, about fleet.Ref, report bool, v decide.Verdict) {
	l.mu.Lock()
	defer l.mu.Unlock()
	k := key{about.Kind, about.Name, report}
	old := l.verdicts[k]
	l.verdicts[k] = v
	if v.State == "" {
		delete(l.verdicts, k)
	}
	if v.Reason != old.Reason || v.Message != old.Message || !v.Until.Equal(old.Until) {
		l.changed()
	}
	if v.State == decide.Held && v.Reason != old.Reason {
		log.FromContext(ctx).Info("holding", "kind", about.Kind, "name", about.Name, "reason", v.Reason, "message", v.Message)
		l.Events.Warning(about, string(v.Reason), v.Message)
	}
}

// Get returns the verdict on an object.
func (l *Verdicts) Get(kind, name string) decide.Verdict {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.verdicts[key{kind, name, false}]
}

// Summary returns the holds in a steady order, pools first, and counts the Machines in trouble.
func (l *Verdicts) Summary() (holds []v1alpha1.Hold, troubled int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for k, v := range l.verdicts {
		if k.kind == fleet.KindMachine && !v.Routine() {
			troubled++
		}
		if v.State != decide.Held {
			continue
		}
		hold := v1alpha1.Hold{Kind: k.kind, Name: k.name, Reason: string(v.Reason), Message: presentable(v.Message)}
		if !v.Until.IsZero() {
			hold.Until = new(metav1.NewTime(v.Until).Rfc3339Copy())
		}
		holds = append(holds, hold)
	}
	order := []string{fleet.KindMachineSet, fleet.KindMachine, fleet.KindNode}
	slices.SortFunc(holds, func(a, b v1alpha1.Hold) int {
		return cmp.Or(slices.Index(order, a.Kind)-slices.Index(order, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return holds, troubled
}

const messageLimit = 1024

// presentable makes a message that may quote anyone fit for `oc describe`.
func presentable(message string) string { return text.Clip(text.Plain(message), messageLimit) }

// Events sends Events in the background.
type Events struct {
	Recorder record.EventRecorder
	// Namespace is the Machines'.
	Namespace string
}

// Normal tells of something that was done.
func (s Events) Normal(about fleet.Ref, reason, message string) {
	s.Recorder.Event(s.reference(about), corev1.EventTypeNormal, reason, presentable(message))
}

// Warning tells of something that needs a look.
func (s Events) Warning(about fleet.Ref, reason, message string) {
	s.Recorder.Event(s.reference(about), corev1.EventTypeWarning, reason, presentable(message))
}

func (s Events) reference(about fleet.Ref) *corev1.ObjectReference {
	ref := &corev1.ObjectReference{APIVersion: "v1", Kind: about.Kind, Name: about.Name, UID: about.UID}
	switch about.Kind {
	case fleet.KindNode:
	case fleet.KindPolicy:
		ref.APIVersion = v1alpha1.GroupVersion.String()
	case fleet.KindRepair:
		ref.APIVersion, ref.Namespace = v1alpha1.GroupVersion.String(), s.Namespace
	default:
		ref.APIVersion, ref.Namespace = machinev1.GroupVersion.String(), s.Namespace
	}
	return ref
}

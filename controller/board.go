package controller

import (
	"cmp"
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// board holds the latest verdict on every object in trouble, and announces each new hold.
type board struct {
	Options
	// changed wakes the reporter.
	changed chan struct{}

	mu       sync.Mutex
	verdicts map[subject]decide.Verdict
}

type subject struct{ kind, name string }

func newBoard(options Options) *board {
	return &board{Options: options, changed: make(chan struct{}, 1), verdicts: map[subject]decide.Verdict{}}
}

func (b *board) post(ctx context.Context, kind string, about fleet.Meta, v decide.Verdict) {
	if old := b.swap(subject{kind, about.Name}, v); v.State == decide.Held && v.Reason != old.Reason {
		log.FromContext(ctx).Info("holding", "reason", v.Reason, "message", v.Message)
		b.event(kind, about, corev1.EventTypeWarning, string(v.Reason), v.Message)
	}
}

func (b *board) remove(kind, name string) { b.swap(subject{kind, name}, decide.Verdict{}) }

func (b *board) swap(s subject, v decide.Verdict) (old decide.Verdict) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old = b.verdicts[s]
	if v.State == "" {
		delete(b.verdicts, s)
	} else {
		b.verdicts[s] = v
	}
	if v.Reason != old.Reason || v.Message != old.Message || !v.Until.Equal(old.Until) {
		select {
		case b.changed <- struct{}{}:
		default:
		}
	}
	return old
}

// summary returns the holds in a steady order, pools first, and counts the Machines in trouble.
func (b *board) summary() (holds []v1alpha1.Hold, troubled int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for s, v := range b.verdicts {
		if s.kind == kindMachine && !v.Routine() {
			troubled++
		}
		if v.State != decide.Held {
			continue
		}
		hold := v1alpha1.Hold{Kind: s.kind, Name: s.name, Reason: string(v.Reason), Message: presentable(v.Message)}
		if !v.Until.IsZero() {
			hold.Until = new(metav1.NewTime(v.Until).Rfc3339Copy())
		}
		holds = append(holds, hold)
	}
	order := []string{kindMachineSet, kindMachine, kindNode}
	slices.SortFunc(holds, func(a, b v1alpha1.Hold) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind)), cmp.Compare(a.Name, b.Name))
	})
	return holds, troubled
}

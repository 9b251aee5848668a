// Package action is the table of what machineguard can do to a cluster. Each row says what the action is done to, how
// it is done, how to tell that it was, and how to take it back.
package action

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// Writer makes the writes. Each applies only to the version of the object that its Meta names.
type Writer interface {
	DeleteMachine(ctx context.Context, machine fleet.Meta) error
	Annotate(ctx context.Context, machine fleet.Meta, annotations map[string]string) error
	RemoveAnnotation(ctx context.Context, from fleet.Ref, key string) error
	DeleteNode(ctx context.Context, node fleet.Meta) error
	Cordon(ctx context.Context, node fleet.Meta) error
	SetOutOfService(ctx context.Context, node fleet.Meta, out bool) error
	// These two apply to any version of the object with that UID, and succeed if it is gone.
	ForceDeletePod(ctx context.Context, pod fleet.Pod) error
	DeleteAttachment(ctx context.Context, attachment fleet.Meta) error
}

// Objects are the Machine and the Node that a Repair names, as they were just read. One that is gone is nil.
type Objects struct {
	Machine *fleet.Machine
	Node    *fleet.Node
	// Workload is that of the Node, for an action that is OnWorkload.
	Workload fleet.Workload
}

// References returns a spec that only names them, which is enough to find their Repair.
func (o Objects) References() (spec v1alpha1.RepairSpec) {
	if m := o.Machine; m != nil {
		spec.Machine = v1alpha1.Reference{Name: m.Name, UID: m.UID}
	}
	if n := o.Node; n != nil {
		spec.Node, spec.ProviderID = v1alpha1.Reference{Name: n.Name, UID: n.UID}, n.ProviderID
	}
	return spec
}

// Action is one row.
type Action struct {
	Name v1alpha1.RepairAction
	// targetKind is the kind of object that it is done to.
	targetKind string
	// suffix goes into the name of its Repairs.
	suffix string
	// OnWorkload marks an action that outlives its Node, and so goes by the instance.
	OnWorkload bool
	// InSteps marks an action that only begins with its record, and has no Execute or TookEffect. Verdicts give its steps.
	InSteps    bool
	Execute    func(context.Context, Writer, Objects) error
	TookEffect func(v1alpha1.RepairSpec, Objects) bool
	// Withdraw is nil if the action cannot be taken back. LeavesBehind says what it cannot undo, if anything.
	Withdraw     func(context.Context, Writer, Objects) error
	LeavesBehind string
}

// All is the table.
var All = []Action{{
	Name: v1alpha1.ActionDeleteMachine, targetKind: fleet.KindMachine, suffix: "delete",
	Execute:    func(ctx context.Context, w Writer, o Objects) error { return w.DeleteMachine(ctx, o.Machine.Meta) },
	TookEffect: machineDeleted,
}, {
	Name: v1alpha1.ActionSkipDrain, targetKind: fleet.KindMachine, suffix: "skip-drain",
	Execute:    skipDrain,
	TookEffect: func(spec v1alpha1.RepairSpec, o Objects) bool { return machineGone(spec, o) || o.Machine.DrainExcluded },
	Withdraw: func(ctx context.Context, w Writer, o Objects) error {
		return w.RemoveAnnotation(ctx, fleet.Ref{Kind: fleet.KindMachine, Meta: o.Machine.Meta}, fleet.AnnotationExcludeDraining)
	},
}, {
	Name: v1alpha1.ActionDeleteNode, targetKind: fleet.KindNode, suffix: "delete-node",
	Execute: func(ctx context.Context, w Writer, o Objects) error { return w.DeleteNode(ctx, o.Node.Meta) },
	TookEffect: func(spec v1alpha1.RepairSpec, o Objects) bool {
		return o.Node == nil || o.Node.UID != spec.Node.UID || o.Node.Deleting
	},
}, {
	Name: v1alpha1.ActionHealthCheckDelete, targetKind: fleet.KindMachine, suffix: "health-check",
	Execute:    func(context.Context, Writer, Objects) error { return errors.New("only a health check does that") },
	TookEffect: machineDeleted,
}, {
	Name: v1alpha1.ActionReleaseWorkload, targetKind: fleet.KindNode, suffix: "release", OnWorkload: true,
	Execute:      release,
	TookEffect:   released,
	LeavesBehind: "its pods were released, so they may have run twice",
	Withdraw: func(ctx context.Context, w Writer, o Objects) error {
		return w.SetOutOfService(ctx, o.Node.Meta, false)
	},
}, {
	Name: v1alpha1.ActionFence, targetKind: fleet.KindMachine, suffix: "fence", InSteps: true,
}}

func machineDeleted(spec v1alpha1.RepairSpec, o Objects) bool {
	return machineGone(spec, o) || o.Machine.Deleting()
}

func machineGone(spec v1alpha1.RepairSpec, o Objects) bool {
	return o.Machine == nil || o.Machine.UID != spec.Machine.UID
}

func skipDrain(ctx context.Context, w Writer, o Objects) error {
	// The stock controller does not cordon when it skips the drain.
	if o.Node != nil && !o.Node.Cordoned {
		if err := w.Cordon(ctx, o.Node.Meta); err != nil {
			return err
		}
	}
	return w.Annotate(ctx, o.Machine.Meta, map[string]string{fleet.AnnotationExcludeDraining: fleet.ExcludedByUs})
}

// Named finds a row. A Repair that a later version stored may have an action that this one lacks.
func Named(name v1alpha1.RepairAction) (*Action, error) {
	for i := range All {
		if All[i].Name == name {
			return &All[i], nil
		}
	}
	return nil, fmt.Errorf("the action %s is unknown", text.Quote(string(name)))
}

// Target is the object that a Repair of this action is done to.
func (a *Action) Target(spec v1alpha1.RepairSpec) fleet.Ref {
	target := spec.Machine
	if a.targetKind == fleet.KindNode {
		target = spec.Node
	}
	return fleet.Ref{Kind: a.targetKind, Meta: fleet.Meta{Name: target.Name, UID: target.UID}}
}

// RecordName is the same for one object, action and silence, so that the API server itself refuses a second record.
func (a *Action) RecordName(spec v1alpha1.RepairSpec) string {
	target := a.Target(spec)
	if a.OnWorkload {
		target.UID = types.UID(fleet.InstanceID(spec.ProviderID))
	}
	if spec.Silence != nil {
		target.UID += types.UID("/" + spec.Silence.LastRenewal + "/" + spec.Silence.BootID)
	}
	name := strings.TrimRight(target.Name[:min(len(target.Name), 200)], ".-")
	return fmt.Sprintf("%s-%s-%.4x", name, a.suffix, sha256.Sum256([]byte(target.UID)))
}

// release taints the Node first, so that no pod comes back to it and its volumes are detached as soon as their pods
// are gone. One pod that cannot be deleted does not keep the others.
func release(ctx context.Context, w Writer, o Objects) error {
	if o.Node != nil && !o.Node.OutOfService {
		if err := w.SetOutOfService(ctx, o.Node.Meta, true); err != nil {
			return err
		}
	}
	var failures []error
	for _, pod := range o.Workload.Pods {
		failures = append(failures, w.ForceDeletePod(ctx, pod))
	}
	for _, a := range o.Workload.Attachments {
		failures = append(failures, w.DeleteAttachment(ctx, a.Meta))
	}
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) == 0 {
		return nil
	}
	// Not wrapped: a refusal would be taken to mean that nothing was done.
	return fmt.Errorf("%s failed, the first with: %s", text.Count(len(failures), "deletion"), text.Error(failures[0]))
}

func released(spec v1alpha1.RepairSpec, o Objects) bool {
	if o.Node != nil && (o.Node.UID != spec.Node.UID || !o.Node.OutOfService) {
		return false
	}
	return o.Workload.Empty()
}

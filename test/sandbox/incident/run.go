package incident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

// Step is something that happens in the course of an incident.
type Step int

// The steps. An incident need not have them all, nor in this order.
const (
	NodeDown Step = iota
	Stuck
	NodeGone
	DrainRefused
	Rechecked
	Released
	Acted
	MachineGone
	PoolWhole
	WorkloadRuns
	SwitchedOff
	SwitchedOn
	HostBack
)

// Note is a step as it was first seen.
type Note struct {
	Step Step
	// After is the time since the fault.
	After time.Duration
	Text  string
}

// Row is a Machine of the pool, as an operator sees it.
type Row struct{ Machine, Phase, Instance, Node string }

// Run is an incident under way. It is not safe for concurrent use.
type Run struct {
	Incident
	// Victim is the Machine that was hit.
	Victim  string
	Started time.Time
	Notes   []Note
	// Symptom is the pool as it was last seen stuck before any action. StillStuck says whether it is stuck now.
	Symptom    []Row
	StillStuck bool
	// Repair is machineguard's record of the incident's Action, once that is executed.
	Repair *v1alpha1.Repair
	// Release is its record of releasing the workload, once that is executed.
	Release *v1alpha1.Repair

	cluster *sandbox.Cluster
}

// Break causes the incident in a cluster that was set up for it.
func (i Incident) Break(ctx context.Context, c *sandbox.Cluster) (*Run, error) {
	r := &Run{Incident: i, Started: time.Now(), cluster: c}
	var err error
	if r.Victim, err = i.cause(ctx, c, i); err != nil {
		return nil, fmt.Errorf("causing %s: %w", i.Name, err)
	}
	return r, nil
}

// Reached returns how long after the fault a step was seen.
func (r *Run) Reached(step Step) (time.Duration, bool) {
	i := slices.IndexFunc(r.Notes, func(n Note) bool { return n.Step == step })
	if i < 0 {
		return 0, false
	}
	return r.Notes[i].After, true
}

// Healed says whether the workload runs on another Node, and the victim has been replaced or is back.
func (r *Run) Healed() bool {
	_, whole := r.Reached(PoolWhole)
	_, back := r.Reached(HostBack)
	_, runs := r.Reached(WorkloadRuns)
	return runs && (whole || back)
}

// InstanceEnded returns how long after the fault the cloud deleted the victim's instance.
func (r *Run) InstanceEnded() (time.Duration, bool) {
	deleted := r.Instance().Deleted
	if deleted.IsZero() {
		return 0, false
	}
	return deleted.Sub(r.Started), true
}

// Instance returns the simulated cloud's record of the victim.
func (r *Run) Instance() sandbox.Record {
	for _, instance := range r.cluster.Sim.Records(r.Name) {
		if instance.Spec.Name == r.Victim {
			return instance
		}
	}
	return sandbox.Record{}
}

// Harm is an error if the workload's disk was taken from a guest that was using it.
func (r *Run) Harm() error {
	if guests := r.cluster.Disk(r.Name).PulledFrom; len(guests) > 0 {
		return fmt.Errorf("the disk of %s was pulled from the running guests %v", r.Name, guests)
	}
	return nil
}

// Follow looks twice a second until the incident has healed or the context ends. It passes each new step to tell,
// which may be nil.
func (r *Run) Follow(ctx context.Context, tell func(Note)) error {
	told := len(r.Notes)
	return sandbox.Until(ctx, r.Name+" to heal", func() error {
		err := r.look(ctx)
		// Some steps bear the time at which they happened, and one look can find several.
		slices.SortStableFunc(r.Notes[told:], func(a, b Note) int { return cmp.Compare(a.After, b.After) })
		for ; told < len(r.Notes) && tell != nil; told++ {
			tell(r.Notes[told])
		}
		if err == nil && !r.Healed() {
			return fmt.Errorf("its pool was last stuck as %v, and the steps so far are %v", r.Symptom, r.Notes)
		}
		return err
	})
}

func (r *Run) note(step Step, at time.Time, format string, args ...any) {
	if _, seen := r.Reached(step); !seen {
		r.Notes = append(r.Notes, Note{step, at.Sub(r.Started), fmt.Sprintf(format, args...)})
	}
}

func (r *Run) look(ctx context.Context) error {
	machines, err := r.cluster.Machines(ctx, r.Name)
	if err != nil {
		return err
	}
	var victim *machinev1.Machine
	var victimsNode string
	var rows []Row
	for _, m := range machines {
		node, err := r.nodeState(ctx, &m)
		if err != nil {
			return err
		}
		rows = append(rows, Row{m.Name, cmp.Or(sandbox.Phase(&m), "-"), cmp.Or(instanceState(&m), "-"), node})
		if m.Name == r.Victim {
			victim = &m
			victimsNode = node
			r.noteNode(node)
		}
	}
	if err := r.lookAtRepairs(ctx); err != nil {
		return err
	}
	r.StillStuck = victim != nil && r.stuck(victim, victimsNode)
	if r.StillStuck {
		if r.Repair == nil || r.Symptom == nil {
			r.Symptom = rows
		}
		r.note(Stuck, time.Now(), "Machine %s is %s, instance state %s", r.Victim, sandbox.Phase(victim), instanceState(victim))
	}
	if victim != nil && victim.Annotations[v1alpha1.AnnotationRecheck] != "" {
		r.note(Rechecked, time.Now(), "machineguard touches the Machine, so that the provider asks the cloud again")
	}
	return errors.Join(r.lookAtDrain(ctx), r.lookAtFence(ctx), r.lookAtRecovery(ctx, victim == nil))
}

const (
	nodeUnknown = "Ready=Unknown"
	nodeGone    = "gone"
)

func (r *Run) nodeState(ctx context.Context, m *machinev1.Machine) (string, error) {
	if m.Status.NodeRef == nil {
		return "none", nil
	}
	node, err := r.cluster.Node(ctx, m.Status.NodeRef.Name)
	if err != nil {
		return nodeGone, client.IgnoreNotFound(err)
	}
	return "Ready=" + string(sandbox.NodeReady(node)), nil
}

func (r *Run) noteNode(state string) {
	switch state {
	case nodeUnknown:
		r.note(NodeDown, time.Now(), "Node %s is Ready=Unknown", r.Victim)
	case nodeGone:
		r.note(NodeGone, time.Now(), "the Node is deleted, as its instance is gone")
	}
}

func (r *Run) lookAtDrain(ctx context.Context) error {
	if _, seen := r.Reached(DrainRefused); seen || !r.vm || !r.StillStuck {
		return nil
	}
	events, err := r.cluster.Events(ctx, r.Victim)
	if slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == "DrainRequeued" }) {
		r.note(DrainRefused, time.Now(), "the stock drain cannot evict the VM, and keeps trying")
	}
	return err
}

func (r *Run) lookAtRepairs(ctx context.Context) error {
	if r.Repair != nil && r.Release != nil || len(r.cluster.Replicas()) == 0 && !r.cluster.RealNodes() {
		return nil
	}
	repairs, err := r.cluster.Repairs(ctx, r.Victim)
	for _, repair := range repairs {
		switch {
		case repair.Status.ExecutedAt == nil && repair.Spec.Action == v1alpha1.ActionFence:
			// A fence counts as executed only once it is confirmed, which is after the switch.
			r.noteAction(repair.Spec, time.Now())
		case repair.Status.ExecutedAt == nil:
		case repair.Spec.Action == v1alpha1.ActionReleaseWorkload:
			r.Release = &repair
			r.note(Released, repair.Status.ExecutedAt.Time, "machineguard has the cloud's proof, and releases the pod and its volume")
		case repair.Spec.Action == r.Action:
			r.Repair = &repair
			r.noteAction(repair.Spec, repair.Status.ExecutedAt.Time)
		}
	}
	return err
}

func (r *Run) noteAction(repair v1alpha1.RepairSpec, at time.Time) {
	r.note(Acted, at, "machineguard acts: %s, because of %s", repair.Action, repair.Reason)
}

func (r *Run) lookAtRecovery(ctx context.Context, victimGone bool) error {
	if victimGone {
		r.note(MachineGone, time.Now(), "the stock controller has removed the Machine")
		if machines, err := r.cluster.PoolWhole(ctx, r.Name); err == nil {
			r.note(PoolWhole, time.Now(), "the pool is whole: %d of %[1]d Machines Running", len(machines))
		}
	}
	pods, err := r.cluster.Pods(ctx, r.Name)
	for _, pod := range pods {
		if sandbox.PodReady(&pod) && pod.Spec.NodeName != r.Victim {
			r.note(WorkloadRuns, time.Now(), "pod %s runs on Node %s", pod.Name, pod.Spec.NodeName)
		}
	}
	return err
}

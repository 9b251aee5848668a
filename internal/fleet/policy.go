package fleet

import (
	"cmp"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
)

// Policy is the GuardPolicy.
type Policy struct {
	Meta
	Generation int64
	Spec       v1alpha1.GuardPolicySpec
	Config     config.Config
	Status     v1alpha1.GuardPolicyStatus
	Strays     []config.Stray
}

// NewPolicy extracts the facts.
func NewPolicy(in *v1alpha1.GuardPolicy) *Policy {
	return &Policy{
		Meta: MetaOf(in), Generation: in.Generation, Spec: in.Spec, Status: in.Status,
		Config: resolve(in.Spec, config.ReadHandsOff(in.Annotations)), Strays: config.StrayAnnotations(KindPolicy, in.Annotations),
	}
}

func resolve(spec v1alpha1.GuardPolicySpec, handsOff config.HandsOff) config.Config {
	c := config.Resolve(spec)
	c.HandsOff = handsOff
	return c
}

// Remembered is what the State keeps of it.
func (p *Policy) Remembered() *RememberedPolicy {
	return &RememberedPolicy{UID: p.UID, Spec: p.Spec, HandsOff: p.Config.HandsOff}
}

// Policy returns the GuardPolicy, or nil.
func (f *Fleet) Policy() *Policy { return f.Policies.Get(v1alpha1.PolicyName) }

// DeletedPolicy returns the GuardPolicy as it was at the end, if a watch saw it deleted and there is no other yet.
// One that a list merely failed to find may have been edited first.
func (f *Fleet) DeletedPolicy() *Policy { return f.deletedPolicy }

// Config returns the settings in force. Without a GuardPolicy they are those of the last one, so that losing it loosens nothing.
func (f *Fleet) Config() config.Config {
	if p := f.Policy(); p != nil {
		return p.Config
	}
	if p := f.deletedPolicy; p != nil {
		return p.Config
	}
	if p := f.State().Policy; p != nil {
		return resolve(p.Spec, p.HandsOff)
	}
	return config.Default()
}

// LabelsOf returns the labels that stand for a MachineSet's. Its Machines carry some that the template lacks, such as the instance type.
func (f *Fleet) LabelsOf(set *MachineSet) map[string]string {
	var oldest *Machine
	for m := range f.MachinesOf(set.UID) {
		if oldest == nil || cmp.Or(m.Created.Compare(oldest.Created), cmp.Compare(m.Name, oldest.Name)) < 0 {
			oldest = m
		}
	}
	if oldest == nil {
		return set.TemplateLabels
	}
	return oldest.Labels
}

func (f *Fleet) rememberDeletedPolicy(old, p *Policy) {
	f.deletedPolicy = nil
	if p == nil && !f.Policies.inDoubt {
		f.deletedPolicy = old
	}
}

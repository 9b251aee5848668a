package fleet

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
)

// StateName is the ConfigMap, in the Machines' namespace, that holds the State as JSON under StateKey.
// It is not kept on the Machines, because a write to one makes the provider look, which can fail it for good.
const (
	StateName = "machineguard-state"
	StateKey  = "state.json"
)

// State is what has been learnt that no other object holds, and that a restart must not lose. It is never changed once made.
type State struct {
	// Policy is the last GuardPolicy that was seen, or nil.
	Policy *RememberedPolicy `json:"policy,omitempty"`
	// PolicyMissingSince is zero while there is a GuardPolicy.
	PolicyMissingSince time.Time `json:"policyMissingSince,omitzero"`
	Storms             []Storm   `json:"storms,omitempty"`
	// Instances holds evidence by instance id.
	Instances map[string]Evidence `json:"instances,omitempty"`
}

// RememberedPolicy is all that a GuardPolicy said.
type RememberedPolicy struct {
	UID      types.UID                `json:"uid,omitempty"`
	Spec     v1alpha1.GuardPolicySpec `json:"spec"`
	HandsOff config.HandsOff          `json:"handsOff,omitzero"`
}

// Storm is many workers lost at once.
type Storm struct {
	// Zone is empty for a storm of the whole cluster.
	Zone  string    `json:"zone,omitempty"`
	Began time.Time `json:"began"`
	// Ended is zero while it lasts. An ended storm is kept for the members that are still away.
	Ended time.Time `json:"ended,omitzero"`
	// Workers is the size that the members are compared with. It never grows, so new Machines do not dilute the storm.
	Workers int `json:"workers"`
	// Members are keyed by Machine.Instance.
	Members map[string]StormMember `json:"members"`
}

// StormMember is a worker that was lost in a storm, and that has neither returned nor been proved gone.
type StormMember struct {
	// Removed is when its Machine went; zero while it exists.
	Removed time.Time `json:"removed,omitzero"`
}

// Evidence is what is known of an instance for good.
type Evidence struct {
	// Failed is when its Machine was first seen Failed for another reason than a missing instance. Nothing on the Machine keeps that.
	Failed time.Time `json:"failed,omitzero"`
	// Proof is the cloud's word that it is gone.
	Proof string `json:"proof,omitempty"`
	// Contradiction is the reason for the hold on an instance that seemed lost and was not, and Detail says how that showed.
	Contradiction string `json:"contradiction,omitempty"`
	Detail        string `json:"detail,omitempty"`
	// CalledMissing is when the provider had called the contradicted instance missing, if it had.
	CalledMissing time.Time `json:"calledMissing,omitzero"`
}

// StoredState is the ConfigMap.
type StoredState struct {
	Meta
	State *State
}

// NewStoredState extracts the facts. A State that cannot be read counts as lost, and the leader writes it anew.
func NewStoredState(in *corev1.ConfigMap) *StoredState {
	var state State
	if json.Unmarshal([]byte(in.Data[StateKey]), &state) != nil {
		state = State{}
	}
	return &StoredState{MetaOf(in), &state}
}

var noState = &State{}

// State returns the leader's own State, which may be ahead of the stored one, or else the stored one. It is never nil.
func (f *Fleet) State() *State {
	if f.ownState != nil {
		return f.ownState
	}
	if stored := f.States.Get(StateName); stored != nil {
		return stored.State
	}
	return noState
}

// SetState puts a State in force at once. From then on the stored one is ignored.
func (f *Fleet) SetState(s *State) {
	if f.ownState != s {
		f.ownState = s
		f.changed(KindState)
	}
}

// Misreports returns, in order, the times at which the provider called an instance missing that was not. The slice is shared.
func (f *Fleet) Misreports() []time.Time { return misreports.Of(f) }

var misreports = Derive(func(f *Fleet) (times []time.Time) {
	for _, e := range f.State().Instances {
		if !e.CalledMissing.IsZero() {
			times = append(times, e.CalledMissing)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}, KindState)

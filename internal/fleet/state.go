package fleet

import (
	"time"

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
	// Term is that of the leader that wrote it. Each leader's is above all earlier ones.
	Term int64 `json:"term,omitempty"`
	// WatchedSince is when that replica's watches began. Its waits count from no earlier.
	WatchedSince time.Time `json:"watchedSince,omitzero"`
	// Policy is the last GuardPolicy that was seen, or nil.
	Policy *RememberedPolicy `json:"policy,omitempty"`
	// PolicyMissingSince is zero while there is a GuardPolicy.
	PolicyMissingSince time.Time `json:"policyMissingSince,omitzero"`
	// Kept lists, in order, the refusals that still stand between a health check and an unhealthy Machine.
	Kept []Refusal `json:"kept,omitempty"`
	// Evidence is nil until there is some.
	Evidence Evidence `json:"-"`
}

// Evidence holds the storms, the proofs and the contradictions. Only package evidence can look inside.
type Evidence interface{ IsEvidence() }

// RememberedPolicy is all that a GuardPolicy said.
type RememberedPolicy struct {
	UID      types.UID                `json:"uid,omitempty"`
	Spec     v1alpha1.GuardPolicySpec `json:"spec"`
	HandsOff config.HandsOff          `json:"handsOff,omitzero"`
	// ObserveImposed is true if its repair.mode is Observe only because machineguard lost the policy before it.
	ObserveImposed bool `json:"observeImposed,omitempty"`
}

// StoredState is the ConfigMap.
type StoredState struct {
	Meta
	State *State
	// Unreadable says why State lacks some or all that was stored. It is empty if it does not.
	Unreadable string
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

// StateProblem is what is wrong with the ConfigMap. Each field is a message, or empty.
type StateProblem struct{ Unreadable, Unsaved string }

// StateProblem returns the zero value while all is well.
func (f *Fleet) StateProblem() StateProblem {
	problem := StateProblem{Unsaved: f.stateUnsaved}
	if stored := f.States.Get(StateName); stored != nil {
		problem.Unreadable = stored.Unreadable
	}
	return problem
}

// SetStateUnsaved says why the leader cannot store its State, or "".
func (f *Fleet) SetStateUnsaved(why string) {
	if f.stateUnsaved != why {
		f.stateUnsaved = why
		f.changes++
	}
}

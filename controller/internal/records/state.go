package records

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
	"github.com/machineguard/machineguard/policies"
)

// StateKeeper is the only writer of the State. A change is in force at once, and is stored a moment later.
// It also creates the GuardPolicy when none comes.
type StateKeeper struct {
	*Recorder
	Audit func(*audit.Record)

	// saved is what was last stored, and version the resourceVersion that it got.
	saved   *fleet.State
	version string
	// unreadable is true while the ConfigMap that was found at the take-over cannot be read. It is then left for a person.
	unreadable bool
}

// TakeOver reads what the last leader stored, and brings it up to date before anything is decided. The view must be synced.
func (k *StateKeeper) TakeOver(ctx context.Context) error {
	// A watch may not have delivered the last Repairs yet, and the limits rest on them.
	if err := k.View.ReloadRepairs(ctx, k.API.Repairs); err != nil {
		return err
	}
	stored, err := k.API.State(ctx)
	if err != nil {
		return err
	}
	k.adopt(ctx, stored, nil)
	return nil
}

// adopt goes on from the stored State, and from what this leader has learnt while it could not read that. Either may be nil.
func (k *StateKeeper) adopt(ctx context.Context, stored *fleet.StoredState, learnt *fleet.State) {
	var state fleet.State
	k.version, k.unreadable = "", false
	if stored != nil {
		state, k.version, k.unreadable = *stored.State, stored.ResourceVersion, stored.Unreadable != ""
	}
	// The time keeps the terms in order even if the ConfigMap was deleted between two leaders.
	state.Term = max(state.Term+1, k.Clock.Now().Unix())
	k.View.Write(func(f *fleet.Fleet) {
		state.WatchedSince = f.WatchedSince()
		if learnt != nil {
			state.Policy, state.PolicyMissingSince = cmp.Or(learnt.Policy, state.Policy), learnt.PolicyMissingSince
		}
		f.SetState(evidence.Merge(&state, learnt))
		if stored != nil {
			f.States.Put(stored)
		}
	})
	k.update(ctx, learnt == nil)
}

// Learn adds evidence about an object's instance. Any goroutine may call it.
func (k *StateKeeper) Learn(about fleet.Ref, news *evidence.News) {
	var voided string
	k.View.Write(func(f *fleet.Fleet) {
		var state *fleet.State
		state, voided = news.AddTo(f.State())
		f.SetState(state)
	})
	if voided != "" {
		k.Events.Warning(about, "ProofVoid", voided+"; nothing more is done on that proof")
	}
}

// StillLeads reads the stored State. A leader that was frozen may have evidence that a later one has voided.
func (k *StateKeeper) StillLeads(ctx context.Context) error {
	found, err := k.API.State(ctx)
	var term int64
	k.View.Read(func(f *fleet.Fleet) { term = f.State().Term })
	if found != nil && found.State.Term > term {
		return errLaterLeader
	}
	return err
}

// Job returns the job.
func (k *StateKeeper) Job() *job.Job { return job.Single("state", k.Clock, pause, k.step) }

func (k *StateKeeper) step(ctx context.Context) time.Time {
	var watched *fleet.StoredState
	var own *fleet.State
	k.View.Read(func(f *fleet.Fleet) { watched, own = f.States.Get(fleet.StateName), f.State() })
	if k.unreadable && (watched == nil || watched.Unreadable == "") {
		k.adopt(ctx, watched, own)
	}
	state, next := k.update(ctx, false)
	var err error
	// It is also written again if someone has deleted or edited it.
	if !k.unreadable && (state != k.saved || watched == nil || watched.ResourceVersion != k.version) {
		err = k.save(ctx, state)
	}
	k.View.Write(func(f *fleet.Fleet) { f.SetStateUnsaved(text.Error(err)) })
	if since := state.PolicyMissingSince; !since.IsZero() {
		if due := since.Add(decide.PolicyWait); k.Clock.Now().Before(due) {
			next = when.Earliest(next, due)
		} else {
			err = errors.Join(err, k.createPolicy(ctx, state.Policy))
		}
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "will try again")
		return when.Earliest(next, k.Clock.Now().Add(job.RetryPause))
	}
	return next
}

func (k *StateKeeper) update(ctx context.Context, takingOver bool) (state *fleet.State, next time.Time) {
	var change decide.PolicyChange
	now := k.Clock.Now()
	k.View.Write(func(f *fleet.Fleet) {
		state, change = decide.RememberPolicy(f, takingOver, now)
		f.SetState(state)
		state, next = evidence.NextState(f, now)
		f.SetState(state)
	})
	if change != "" {
		k.announce(ctx, change, state.Policy)
	}
	return state, next
}

var errLaterLeader = errors.New("a later leader has written ConfigMap " + fleet.StateName)

// save takes the place of no version that it has not seen, and never that of a later leader's.
func (k *StateKeeper) save(ctx context.Context, state *fleet.State) error {
	stored, err := k.API.SaveState(ctx, state, k.version)
	if apierrors.IsConflict(err) {
		stored, err = k.saveOverAnother(ctx, state)
	}
	if err == nil {
		k.saved, k.version = state, stored.ResourceVersion
		k.View.Write(func(f *fleet.Fleet) { f.States.Put(stored) })
	}
	return err
}

func (k *StateKeeper) saveOverAnother(ctx context.Context, state *fleet.State) (*fleet.StoredState, error) {
	found, err := k.API.State(ctx)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return k.API.SaveState(ctx, state, "")
	case found.State.Term > state.Term:
		return nil, errLaterLeader
	case found.Unreadable != "" && found.State.Term != state.Term:
		var about fleet.Ref
		k.View.Read(func(f *fleet.Fleet) { about = f.Ref(fleet.KindPolicy, v1alpha1.PolicyName) })
		k.Events.Warning(about, "StateRewritten", found.Unreadable+"; the leader writes it again from its memory")
	}
	return k.API.SaveState(ctx, state, found.ResourceVersion)
}

func (k *StateKeeper) createPolicy(ctx context.Context, last *fleet.RememberedPolicy) error {
	if last == nil {
		last = &fleet.RememberedPolicy{}
	}
	return k.API.CreatePolicy(ctx, *last)
}

func (k *StateKeeper) announce(ctx context.Context, change decide.PolicyChange, policy *fleet.RememberedPolicy) {
	reason, operation, message := "PolicyReplaced", "CREATE", "a new GuardPolicy has taken the place of the last, and is in force"
	if change == decide.PolicyDeleted {
		reason, operation = "PolicyDeleted", "DELETE"
		message = "the GuardPolicy was deleted. Its settings stay in force, and no action is taken until there is another. " +
			"If none is applied within " + text.Duration(decide.PolicyWait) + ", machineguard creates it again"
	}
	log.FromContext(ctx).Info(message)
	k.Events.Warning(fleet.Ref{Kind: fleet.KindPolicy, Meta: fleet.Meta{Name: v1alpha1.PolicyName, UID: policy.UID}}, reason, message)
	// It was decoded from JSON, so it encodes.
	spec, _ := json.Marshal(policy.Spec)
	k.Audit(&audit.Record{
		Time: k.Clock.Now(), Verdict: policies.Outcome(change), Operation: operation, Groups: []string{}, Findings: []policies.Finding{},
		Object: audit.Object{Kind: fleet.KindPolicy, Name: v1alpha1.PolicyName}, Spec: spec,
	})
}

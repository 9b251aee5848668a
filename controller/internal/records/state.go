package records

import (
	"context"
	"encoding/json"
	"errors"
	"time"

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
	state := &fleet.State{}
	if stored != nil {
		state, k.saved, k.version = stored.State, stored.State, stored.ResourceVersion
	}
	k.View.Write(func(f *fleet.Fleet) { f.SetState(state) })
	k.update(ctx, true)
	return nil
}

// Learn adds evidence. Any goroutine may call it.
func (k *StateKeeper) Learn(news *evidence.News) {
	k.View.Write(func(f *fleet.Fleet) { f.SetState(news.AddTo(f.State())) })
}

// Job returns the job.
func (k *StateKeeper) Job() *job.Job { return job.Single("state", k.Clock, pause, k.step) }

func (k *StateKeeper) step(ctx context.Context) time.Time {
	state, next := k.update(ctx, false)
	err := k.save(ctx, state)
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

// save also writes the State again if someone has deleted or edited the stored one.
func (k *StateKeeper) save(ctx context.Context, state *fleet.State) error {
	var stored *fleet.StoredState
	k.View.Read(func(f *fleet.Fleet) { stored = f.States.Get(fleet.StateName) })
	if state == k.saved && stored != nil && stored.ResourceVersion == k.version {
		return nil
	}
	stored, err := k.API.SaveState(ctx, state)
	if err == nil {
		k.saved, k.version = state, stored.ResourceVersion
		k.View.Write(func(f *fleet.Fleet) { f.States.Put(stored) })
	}
	return err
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

// Package observe is the step between the facts and the verdict. It reads, live and only for an object in trouble,
// what is too busy or too large to watch: Leases, pods, the cluster's settings and the cloud's view of an instance.
// The controller and the status command share it.
package observe

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// refresh paces the reads that only add detail to a message, or that an action repeats anyway.
const refresh = time.Minute

const (
	// detailTimeout keeps a read that only adds detail to a record from using up the action's time.
	detailTimeout = 2 * time.Second
	// stakeTimeout leaves the action time to report that it is held.
	stakeTimeout = 7 * time.Second
	// stakeRefresh is how soon a hold ends once a pod's successor is Ready.
	stakeRefresh = 20 * time.Second
	// fencedRefresh is how soon a fenced instance is switched on once its pods and volumes have left.
	fencedRefresh = 3 * time.Second
)

// Reader makes the live reads.
type Reader interface {
	Lease(ctx context.Context, node string) (fleet.Lease, error)
	Upgrading(ctx context.Context) (bool, error)
	ProvisionTime(ctx context.Context) (time.Duration, error)
	DrainBlockers(ctx context.Context, node string) string
	Stake(ctx context.Context, node string) (fleet.Stake, error)
	Workload(ctx context.Context, node string, withAttachments bool) (fleet.Workload, error)
	ForbiddenToRelease(ctx context.Context) ([]string, error)
}

// Observer observes any number of objects at once.
type Observer struct {
	API   Reader
	Clock clock.PassiveClock
	// Cloud is nil without one.
	Cloud *evidence.Asker
	// OneLook says that the objects have not been watched over time.
	OneLook bool
}

// Tracker keeps what has been observed of one object from one look to the next. Only one goroutine may use it at a time.
// Safety needs what it holds, such as two reads of a Lease, so a new Tracker makes us wait until that is observed again.
type Tracker struct {
	Cloud evidence.Inquiry

	observed decide.Observation
	// weighed is the evidence as the look that is under way has it.
	weighed *evidence.Case
	reads   retry.Backoff
	// leaseOwed makes the next look read the Lease, whether or not that is due.
	leaseOwed                bool
	settingsDue, blockersDue time.Time
	nextRead, nextAsk        time.Time
	stakeDue                 time.Time
	late                     fleet.LateLease
	// workloadAt and permissionsAt are when those were last read.
	workloadAt, permissionsAt time.Time
}

// Next is when there is more to observe; zero if there is nothing.
func (t *Tracker) Next() time.Time { return when.Earliest(t.nextRead, t.nextAsk) }

// Observe makes the reads that watched facts call for and that are due. A failed read is part of the result.
func (o *Observer) Observe(ctx context.Context, facts decide.Facts, t *Tracker) decide.Observation {
	return o.look(ctx, facts, t, o.Cloud != nil)
}

// ConfirmAll is Observe for facts that were just read live: it reads afresh all that an action rests on or records.
func (o *Observer) ConfirmAll(ctx context.Context, facts decide.Facts, t *Tracker) decide.Observation {
	t.settingsDue, t.workloadAt = time.Time{}, time.Time{}
	if node := facts.Needs().Stake; node != "" {
		o.readStake(ctx, facts, node, t)
	}
	return o.ConfirmLease(ctx, facts, t)
}

// ConfirmLease reads only the Lease afresh. Like ConfirmAll it asks the cloud nothing: while the watches are behind,
// the question would change back and forth without end.
func (o *Observer) ConfirmLease(ctx context.Context, facts decide.Facts, t *Tracker) decide.Observation {
	t.leaseOwed, t.reads.At = true, time.Time{}
	return o.look(ctx, facts, t, false)
}

func (o *Observer) look(ctx context.Context, facts decide.Facts, t *Tracker, mayAsk bool) decide.Observation {
	needs, seen := facts.Needs(), &t.observed
	_, node := facts.Objects()
	if o.Cloud != nil {
		seen.Heard.Cloud = t.Cloud.Latest(needs.Cloud, o.Clock.Now())
	}
	t.noteLate(node, facts.Evidence().Late())
	t.weighed = decide.Weigh(facts, t.observed, o.Clock.Now())
	gone := t.weighed.Gone()
	needs.UpgradeState = needs.UpgradeState && !gone
	needs.ProvisionTime = needs.ProvisionTime && facts.LooksLost(t.weighed)
	if !gone && !needs.Fenced && (!needs.CloudIfWorkload || o.Cloud == nil) {
		needs.Workload = ""
	}
	t.nextRead = o.read(ctx, facts, needs, t)
	if needs.CloudIfWorkload && (needs.Workload == "" || seen.Workload.Empty()) {
		needs.Cloud = evidence.Question{}
	}
	if mayAsk {
		subject := facts.Subject()
		t.nextAsk = o.Cloud.Ask(subject.Kind+"/"+subject.Name, &t.Cloud, needs.Cloud, needs.CloudFrom, t.weighed.Life())
	}

	now := o.Clock.Now()
	seen.OneLook, seen.NoCloud = o.OneLook, o.Cloud == nil
	seen.FirstSeen = when.Earliest(seen.FirstSeen, now)
	if facts.LooksLost(t.weighed) {
		seen.LostSince = when.Earliest(seen.LostSince, now)
	} else {
		seen.LostSince = time.Time{}
	}
	return *seen
}

// noteLate also has a Lease read at once when it stops being late, since its Node may be alive after all.
func (t *Tracker) noteLate(node *fleet.Node, late fleet.LateLease) {
	switch {
	case late == t.late || node == nil:
	case late == fleet.LateLease{}:
		t.leaseOwed = true
	default:
		t.observed.Heard.Lease.AddLate(node, late)
	}
	t.late = late
}

// read returns when the next read is due.
func (o *Observer) read(ctx context.Context, facts decide.Facts, needs decide.Needs, t *Tracker) (next time.Time) {
	_, node := facts.Objects()
	now, seen := o.Clock.Now(), &t.observed
	if now.Before(t.reads.At) {
		return t.reads.At
	}
	err := o.readLease(ctx, facts, t)
	if needs.UpgradeState || needs.ProvisionTime {
		if err == nil && !now.Before(t.settingsDue) {
			if err = o.readSettings(ctx, needs, seen); err == nil {
				t.settingsDue = now.Add(refresh)
			}
		}
		next = t.settingsDue
	}
	if from := needs.BlockersFrom; !from.IsZero() && !now.Before(from) && t.weighed.Life() == evidence.Alive {
		if !now.Before(t.blockersDue) {
			seen.Blockers, t.blockersDue = o.API.DrainBlockers(ctx, node.Name), now.Add(refresh)
		}
		next = when.Earliest(next, t.blockersDue)
	}
	if needs.Stake != "" && t.stakeMayHold() {
		if !now.Before(t.stakeDue) {
			o.readStake(ctx, facts, needs.Stake, t)
		}
		next = when.Earliest(next, t.stakeDue)
	}
	if needs.Workload != "" && err == nil {
		var again time.Time
		again, err = o.readWorkload(ctx, needs, node == nil, t)
		next = when.Earliest(next, again)
	}
	t.reads.Note(err, now)
	seen.ReadError = text.Error(err)
	if err != nil {
		return t.reads.At
	}
	return when.Earliest(next, t.weighed.LeaseDue())
}

// stakeMayHold reports whether the last read of the stake must be kept fresh. Every action reads it again anyway.
func (t *Tracker) stakeMayHold() bool {
	return t.observed.StakeError != "" || len(t.observed.Stake.LocalData)+len(t.observed.Stake.Budgets) > 0
}

func (o *Observer) readStake(ctx context.Context, facts decide.Facts, name string, t *Tracker) {
	timeout := stakeTimeout
	if decide.Weigh(facts, t.observed, o.Clock.Now()).Gone() {
		timeout = detailTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stake, err := o.API.Stake(ctx, name)
	t.observed.Stake, t.observed.StakeError, t.observed.Blockers = stake, text.Error(err), stake.Blockers
	t.stakeDue = o.Clock.Now().Add(stakeRefresh)
}

// readWorkload returns when to read it again. A deleted Node gets no new pods, so one that has none is left at that.
func (o *Observer) readWorkload(ctx context.Context, needs decide.Needs, deleted bool, t *Tracker) (again time.Time, err error) {
	now, seen := o.Clock.Now(), &t.observed
	every := refresh
	if now.Before(needs.WorkloadOftenUntil) {
		every = fencedRefresh
	}
	settled := func() bool { return deleted && seen.Workload.Empty() }
	if t.workloadAt.IsZero() || !settled() && now.Sub(t.workloadAt) >= every {
		if seen.Workload, err = o.API.Workload(ctx, needs.Workload, deleted || needs.Fenced); err != nil {
			t.workloadAt = time.Time{}
			return time.Time{}, err
		}
		t.workloadAt = now
	}
	if settled() {
		return time.Time{}, nil
	}
	if (t.weighed.Gone() || needs.Fenced) && now.Sub(t.permissionsAt) >= refresh {
		if seen.Forbidden, err = o.API.ForbiddenToRelease(ctx); err == nil {
			t.permissionsAt = now
		}
	}
	return t.workloadAt.Add(every), err
}

func (o *Observer) readSettings(ctx context.Context, needs decide.Needs, seen *decide.Observation) (err error) {
	if needs.UpgradeState {
		seen.Upgrading, err = o.API.Upgrading(ctx)
	}
	if needs.ProvisionTime && err == nil {
		seen.ProvisionTime, err = o.API.ProvisionTime(ctx)
	}
	return err
}

func (o *Observer) readLease(ctx context.Context, facts decide.Facts, t *Tracker) error {
	_, node := facts.Objects()
	due, owed := t.weighed.LeaseDue(), t.leaseOwed
	start := o.Clock.Now()
	t.leaseOwed = false
	if due.IsZero() || start.Before(due) && !owed {
		return nil
	}
	lease, err := o.API.Lease(ctx, node.Name)
	if err != nil {
		t.leaseOwed = true // Or the next look would clear the error without a read.
		return err
	}
	t.observed.Heard.Lease.Add(node, lease, start, o.Clock.Now())
	t.weighed = decide.Weigh(facts, t.observed, o.Clock.Now())
	return nil
}

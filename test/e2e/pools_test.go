package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
)

func poolEntry(name string, repair v1alpha1.PoolRepairPolicy, pools ...v1alpha1.LabelValue) v1alpha1.PoolPolicy {
	return v1alpha1.PoolPolicy{Name: name, Repair: repair, Selector: v1alpha1.PoolSelector{
		MatchExpressions: []v1alpha1.LabelRequirement{{Key: sandbox.PoolLabel, Operator: "In", Values: pools}},
	}}
}

// withoutCapacity makes a pool whose Machine is lost within seconds, and returns that Machine's name.
func (r repairRig) withoutCapacity(pool sandbox.Pool) string {
	r.t.Helper()
	pool.Replicas = 1
	r.Sim.SetCapacity(pool.Name, false)
	return r.firstMachine(pool)
}

func TestPoolsDifferAndPeopleDecide(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{})
	policy := quickPolicy()
	policy.Repair.Storm.MinNodes = new(int32(100))
	policy.Pools = []v1alpha1.PoolPolicy{
		poolEntry("scarce", v1alpha1.PoolRepairPolicy{Mode: v1alpha1.RepairObserve, HealthCheckDeletes: v1alpha1.DeletesRefuse}, "gpu", "gpu-live"),
		poolEntry("eager", v1alpha1.PoolRepairPolicy{Mode: v1alpha1.RepairAct}, "eager"),
	}
	replica := r.guard(policy, alone)
	r.together(map[string]func(repairRig){
		"a protected pool":        repairRig.testProtectedPool,
		"an unreadable hands-off": repairRig.testUnreadableHandsOff,
	})
	// This comes after, because a provider that is wrong about one Machine is not believed about another.
	r.together(map[string]func(repairRig){"an approval and an invariant": repairRig.testApprovalOfALiveMachine})

	policy.Repair.Mode = v1alpha1.RepairObserve
	r.must(r.SetPolicy(t.Context(), policy))
	eager := r.withoutCapacity(sandbox.Pool{Name: "eager"})
	r.mentions(r.held(eager, decide.ObserveMode), "repair.mode is Observe")
	r.leftAlone(settleTime, eager)
	r.Sim.SetCapacity("eager", true)
	policy.Repair.Mode = v1alpha1.RepairAct
	r.must(r.SetPolicy(t.Context(), policy))
	r.executed(eager, v1alpha1.ActionDeleteMachine)

	r.testTimedHandsOff(replica)
}

func (r repairRig) testProtectedPool() {
	ctx, m := r.t.Context(), r.pool(sandbox.Pool{Name: "gpu", Replicas: 2})[0]
	r.must(r.Client.Create(ctx, sandbox.HealthCheck("gpu", "1", 5*time.Minute)))
	r.lose(m.Name)
	r.event(m.Name, "MachineDeletionFailed")
	message := r.held(m.Name, decide.ObserveMode)
	r.mentions(message, "pools[scarce]")
	r.leftAlone(settleTime, m.Name)

	// The command that the hold prints is the one that is run.
	_, command, _ := strings.Cut(message, "To let it go ahead: oc ")
	r.statusNames("gpu", "POLICY ENTRY", "scarce", "$ oc "+command)
	words := strings.Fields(command)
	words[len(words)-1] = strings.Replace(words[len(words)-1], "'REASON'", "the card burnt", 1)
	r.oc(words...)
	r.must(r.WaitUntilGone(ctx, &m))
	_, err := r.WaitForPool(ctx, "gpu")
	r.must(err)
	r.historyWith([]string{`approved: "the card burnt"`, "after the fault"}, "gpu")
	// Either we or the health check may have been first.
	labelled := r.OC(ctx, "", "get", "repairs", "-l", v1alpha1.LabelPool+"=gpu,"+v1alpha1.LabelAction+" in (DeleteMachine,HealthCheckDelete)", "-o", "yaml")
	r.mentions(labelled.Stdout, "approval: the card burnt")
	if servers := r.Sim.Records("gpu"); len(servers) != 3 {
		r.t.Errorf("the pool of 2 has had %d servers", len(servers))
	}
}

func (r repairRig) testApprovalOfALiveMachine() {
	m := r.pool(sandbox.Pool{Name: "gpu-live", Replicas: 2})[0]
	r.must(r.Client.Create(r.t.Context(), sandbox.HealthCheck("gpu-live", "1", 5*time.Minute)))
	r.refused(m)
	if message := r.held(m.Name, decide.NodeAlive); strings.Contains(message, v1alpha1.AnnotationApprove) {
		r.t.Errorf("the hold offers an approval: %s", message)
	}
	// The change also makes the health check try again while the approval is there.
	r.oc("annotate", "machine", m.Name, v1alpha1.AnnotationApprove+"=I am sure")
	r.event(m.Name, "ApprovalLapsed")
	r.annotated(m.Name, v1alpha1.AnnotationApprove, false)
	r.leftAlone(settleTime, m.Name)
	r.kept(m)
}

func (r repairRig) testUnreadableHandsOff() {
	name := r.withoutCapacity(sandbox.Pool{Name: "slip", SetAnnotations: map[string]string{v1alpha1.AnnotationHandsOffUntil: "2020-01-02 15:04"}})
	r.mentions(r.held(name, decide.HandsOff), "holds for ever")
	r.leftAlone(settleTime, name)
	annotate := func(value string, more ...string) string {
		return r.OC(r.t.Context(), "", append([]string{"annotate", "--overwrite", "machine", name, v1alpha1.AnnotationHandsOffUntil + "=" + value}, more...)...).Stderr
	}
	if said := annotate("2020-01-02T15:04:05Z"); said != "" {
		r.t.Errorf("a good time draws %q", said)
	}
	// This webhook gets only a second to answer.
	sandbox.Eventually(r.t, "a warning when the time is spoilt", func() error {
		if said := annotate("tomorrow", "--dry-run=server"); !strings.Contains(said, "holds for ever") {
			return fmt.Errorf("oc says %q", said)
		}
		return nil
	})
}

func (r repairRig) testTimedHandsOff(replica *sandbox.Replica) {
	until := func(at time.Time) string { return at.UTC().Format(time.RFC3339) }
	name := r.withoutCapacity(sandbox.Pool{Name: "paused", SetAnnotations: map[string]string{v1alpha1.AnnotationHandsOffUntil: until(time.Now().Add(time.Hour))}})
	r.held(name, decide.HandsOff)
	r.Sim.SetCapacity("paused", true)
	end := time.Now().Add(30 * time.Second).Truncate(time.Second)
	r.oc("annotate", "--overwrite", "machineset", "paused", v1alpha1.AnnotationHandsOffUntil+"="+until(end))
	replica.Kill()
	r.replica(alone)
	r.executed(name, v1alpha1.ActionDeleteMachine)
	_, err := r.WaitForPool(r.t.Context(), "paused")
	r.must(err)
	if deleted := r.Sim.Records("paused")[0].Deleted; deleted.Before(end) && !deleted.IsZero() || r.Sim.Records("paused")[1].Created.Before(end) {
		r.t.Errorf("the hands-off ended at %s, but the servers are %+v", end, r.Sim.Records("paused"))
	}
}

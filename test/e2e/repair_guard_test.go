package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
)

const checkTimeout = 15 * time.Second

// checkedPool is hands-off, so that every deletion in it is the stock controllers'.
func (r repairRig) checkedPool(name string, replicas int32) []machinev1.Machine {
	r.t.Helper()
	machines := r.pool(sandbox.Pool{Name: name, Replicas: replicas, SetAnnotations: map[string]string{v1alpha1.AnnotationHandsOff: ""}})
	r.must(r.Client.Create(r.t.Context(), sandbox.HealthCheck(name, "100%", checkTimeout)))
	return machines
}

// refused has the provider lose live instances, and waits until the health check has been refused for each.
func (r repairRig) refused(machines ...machinev1.Machine) {
	r.t.Helper()
	for _, m := range machines {
		r.Misreport(m.Name, true)
		r.must(r.Touch(r.t.Context(), m.Name))
	}
	for _, m := range machines {
		r.event(m.Name, "MachineDeletionFailed")
	}
}

func (r repairRig) notRefused(name string) {
	r.t.Helper()
	events, err := r.Events(r.t.Context(), name)
	if r.must(err); slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == "MachineDeletionFailed" }) {
		r.t.Errorf("the deletion of %s was refused", name)
	}
}

func TestTheHealthChecksDeletesAreGuarded(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{})
	policy := quickPolicy()
	policy.Admission.Mode, policy.Repair.RebootGrace, policy.Repair.Storm.MinNodes = v1alpha1.AdmissionWarn, "", new(int32(100))
	policy.Repair.Backoff = v1alpha1.BackoffPolicy{Initial: "10s", Max: "20s"}
	replica := r.guard(policy, alone)
	six := r.checkedPool("six", 6)
	// This comes first, because a provider that is wrong about one Machine is not believed about another.
	r.together(map[string]func(repairRig){"a real death": repairRig.testRealDeath})
	r.together(map[string]func(repairRig){
		"a lying provider":                     func(r repairRig) { r.testLyingProvider(replica, six) },
		"another's timeout":                    repairRig.testAnothersTimeout,
		"no capacity":                          repairRig.testNoCapacity,
		"deletes that are not the check's own": repairRig.testOtherDeletes,
	})

	policy.Repair.HealthCheckDeletes = v1alpha1.DeletesRefuse
	r.must(r.SetPolicy(t.Context(), policy))
	r.testApproval()
	r.kept(six...)

	replica.Kill()
	r.must(r.Touch(t.Context(), six[0].Name))
	r.must(r.WaitUntilGone(t.Context(), &six[0]))
	r.must(r.Scale(t.Context(), "six", 1))
	_, err := r.WaitForPool(t.Context(), "six")
	r.must(err)
}

func (r repairRig) testLyingProvider(replica *sandbox.Replica, six []machinev1.Machine) {
	r.refused(six[:3]...)
	r.mentions(r.held("six", decide.HealthCheckRefused), six[0].Name, "of the 6 that it allows")
	r.leftAlone(30*time.Second, six[0].Name, six[1].Name, six[2].Name)
	r.mentions(r.OC(r.t.Context(), "", "get", "rejections").Stdout, six[0].Name, decide.RuleNodeAlive)
	r.mentions(r.OC(r.t.Context(), "", "get", "events", "--field-selector", "involvedObject.name="+six[0].Name).Stdout, "is alive", "delete machine "+six[0].Name)
	r.statusNames(six[0].Name, "refuses that deletion", "1 of the 6 that the check allows")
	metrics, err := replica.Metrics(r.t.Context())
	r.must(err)
	refusals := metrics.Sum("machineguard_admission_requests_total", "webhook=validate-machine-delete", "verdict=denied")
	if lines := strings.Count(strings.Join(replica.AuditLines(), "\n"), `"name":"`+six[0].Name+`"`); lines != 1 || refusals < 10 {
		r.t.Errorf("%v refusals in all gave %d audit lines about one Machine", refusals, lines)
	}
}

func (r repairRig) testRealDeath() {
	m := r.checkedPool("dies", 2)[0]
	r.must(r.DeleteInstance(r.t.Context(), m.Name))
	record := r.executed(m.Name, v1alpha1.ActionHealthCheckDelete)
	r.t.Logf("recorded as deleted %s after its Node went down", record.Status.ExecutedAt.Sub(record.Spec.TroubleSince.Time))
	r.notRefused(m.Name)
}

func (r repairRig) testAnothersTimeout() {
	machines := r.checkedPool("timers", 4)
	held := machines[0]
	r.refused(held)
	// A busy stock controller merges the touches, and may then retry just in time by itself. The next round finds it asleep.
	if !slices.ContainsFunc(machines[1:], func(silent machinev1.Machine) bool { return r.isWokenToDelete(silent, held) }) {
		r.t.Error("the health check was never woken")
	}
	r.kept(held)
}

func (r repairRig) isWokenToDelete(silent, held machinev1.Machine) bool {
	// Each refusal doubles the stock controller's wait for its next try, and these take it to its longest.
	for range 20 {
		r.must(r.Touch(r.t.Context(), held.Name))
		time.Sleep(200 * time.Millisecond)
	}
	r.must(r.StopKubelet(silent.Name))
	record := r.executed(silent.Name, v1alpha1.ActionHealthCheckDelete)
	r.t.Logf("recorded as deleted %s after its timeout", record.Status.ExecutedAt.Sub(record.Spec.TroubleSince.Add(checkTimeout)))
	return strings.Contains(r.OC(r.t.Context(), "", "get", "machinehealthcheck", "timers", "-o", "yaml").Stdout, v1alpha1.AnnotationWoken)
}

func (r repairRig) testNoCapacity() {
	pool := sandbox.Pool{Name: "full", Replicas: 1, SetAnnotations: map[string]string{v1alpha1.AnnotationHandsOff: ""}}
	check := sandbox.HealthCheck(pool.Name, "100%", checkTimeout)
	check.Spec.NodeStartupTimeout = &metav1.Duration{Duration: 5 * time.Second}
	r.must(r.Client.Create(r.t.Context(), check))
	r.Sim.SetCapacity(pool.Name, false)
	r.firstMachine(pool)
	r.mentions(r.held(pool.Name, decide.ReplacementLoop), "ERROR", "MachineHealthCheck full")
	r.Sim.SetCapacity(pool.Name, true)
	_, err := r.WaitForPool(r.t.Context(), pool.Name)
	r.must(err)

	servers := r.Sim.Records(pool.Name)
	// The waits are summed, because a busy provider may be late with one server and on time with the next.
	var waits time.Duration
	for i := 2; i < len(servers); i++ {
		waits += min(10*time.Second<<(i-2), 20*time.Second)
		if age := servers[i].Created.Sub(servers[0].Created); age < waits {
			r.t.Errorf("server %d came %s after the first, under backoffs of %s in all", i+1, age, waits)
		}
	}
	if len(servers) < 4 {
		r.t.Errorf("%d servers are too few to show a backoff", len(servers))
	}
	sandbox.Eventually(r.t, "the report to end", func() error {
		policy, err := r.Policy(r.t.Context())
		if slices.ContainsFunc(policy.Status.Holds, func(h v1alpha1.Hold) bool { return h.Name == pool.Name }) {
			return errors.New("it stands")
		}
		return err
	})
}

func (r repairRig) testOtherDeletes() {
	machines := r.checkedPool("others", 5)
	r.refused(machines...)
	gone := func(m machinev1.Machine) { r.must(r.WaitUntilGone(r.t.Context(), &m)) }

	r.oc("delete", "machine", machines[0].Name)

	// The termination handler sets this condition, and the built-in check watches it.
	r.oc("patch", "node", machines[1].Name, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Terminating", "status": "True"}]}}`)
	gone(machines[1])

	// The autoscaler marks its choice and then lowers the replicas. Failed Machines rank as high, so that frees one of three.
	count := func(replicas int32, held int) {
		r.must(r.Scale(r.t.Context(), "others", replicas))
		sandbox.Eventually(r.t, "the scale-down", func() error {
			left, err := r.Machines(r.t.Context(), "others")
			if failed := slices.DeleteFunc(slices.Clone(left), func(m machinev1.Machine) bool { return sandbox.Phase(&m) != machinev1.PhaseFailed }); err == nil && (len(left) != int(replicas) || len(failed) > held) {
				return fmt.Errorf("%d Machines are left, and %d are Failed", len(left), len(failed))
			}
			return err
		})
	}
	count(5, 3)
	r.must(r.Annotate(r.t.Context(), &machines[2], "machine.openshift.io/delete-machine", "true"))
	count(4, 2)
	count(3, 1)

	r.oc("delete", "machineset", "others", "--cascade=foreground")
	for _, m := range machines {
		gone(m)
	}
}

func (r repairRig) testApproval() {
	machines := r.pool(sandbox.Pool{Name: "scarce", Replicas: 2})
	dead, well := machines[0], machines[1]
	r.must(r.Client.Create(r.t.Context(), sandbox.HealthCheck("scarce", "1", time.Second)))
	r.must(r.StopKubelet(dead.Name))
	r.oc("annotate", "machine", well.Name, v1alpha1.AnnotationApprove+"=too early")
	r.annotated(well.Name, v1alpha1.AnnotationApprove, false)

	r.mentions(r.held("scarce", decide.HealthCheckRefused), v1alpha1.AnnotationApprove)
	r.event(dead.Name, "MachineDeletionFailed")
	r.oc("annotate", "machine", dead.Name, v1alpha1.AnnotationApprove+"=the host burnt")
	r.mentions(decide.Account(r.executed(dead.Name, v1alpha1.ActionHealthCheckDelete).Spec), "the host burnt")
}

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/test/sandbox"
)

// TestAdmissionBudgetsAreTheStockControllers combines pools of 1, 2, 4 and 8 Machines into sizes of up to 15.
func TestAdmissionBudgetsAreTheStockControllers(t *testing.T) {
	t.Parallel()
	c, ctx := privateCluster(t, sandbox.Options{Workers: 8}), t.Context()
	f, sizes := fleet.New(), []int32{1, 2, 4, 8}
	for _, size := range sizes {
		pool := sandbox.Pool{Name: fmt.Sprint("of-", size), Replicas: size}
		set := pool.MachineSet()
		sandbox.Must(t, c.Client.Create(ctx, set))
		f.Sets.Put(fleet.NewMachineSet(set))
	}
	for set := range f.Sets.All() {
		machines, err := c.WaitForPool(ctx, set.Name)
		sandbox.Must(t, err)
		for i := range machines {
			f.Machines.Put(fleet.NewMachine(&machines[i]))
		}
	}

	spellings := []*intstr.IntOrString{nil, new(intstr.FromInt32(-1)), new(intstr.FromInt32(0)), new(intstr.FromInt32(3))}
	for _, s := range []string{"2", "020", "0%", "07%", "34%", "40%", "50%", "99%"} {
		spellings = append(spellings, new(intstr.FromString(s)))
	}
	totals := map[string]int{}
	for _, total := range []int32{1, 2, 3, 5, 10, 14, 15} {
		pools := metav1.LabelSelectorRequirement{Key: sandbox.PoolLabel, Operator: metav1.LabelSelectorOpIn}
		for _, size := range sizes {
			if total&size != 0 {
				pools.Values = append(pools.Values, fmt.Sprint("of-", size))
			}
		}
		for i, spelling := range spellings {
			check := sandbox.HealthCheck(fmt.Sprintf("size-%d-spelling-%d", total, i), "1", time.Hour)
			check.Spec.MaxUnhealthy, check.Spec.Selector = spelling, metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{pools}}
			sandbox.Must(t, c.Client.Create(ctx, check))
			totals[check.Name] = int(total)
		}
	}

	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(machinev1.GroupVersion.WithKind("MachineHealthCheckList"))
	status := func(check *unstructured.Unstructured, field string) int {
		n, _, _ := unstructured.NestedInt64(check.Object, "status", field)
		return int(n)
	}
	sandbox.Eventually(t, "the stock controller to find every Machine healthy", func() error {
		sandbox.Must(t, c.Client.List(ctx, &list))
		for i := range list.Items {
			check := &list.Items[i]
			if total := totals[check.GetName()]; status(check, "expectedMachines") != total || status(check, "currentHealthy") != total {
				return fmt.Errorf("%s has %v", check.GetName(), check.Object["status"])
			}
			f.Checks.Put(fleet.NewHealthCheck(check))
		}
		return nil
	})
	if len(list.Items) != len(totals) {
		t.Fatalf("listed %d of %d checks", len(list.Items), len(totals))
	}
	findings := admit.Findings(f)
	for i := range list.Items {
		name, stock := list.Items[i].GetName(), status(&list.Items[i], "remediationsAllowed")
		check := f.Checks.Get(name)
		ours := assess.BudgetOf(f, check)
		// The rule sizes the pool by itself, so this compares that too.
		stuck := slices.ContainsFunc(findings, func(x v1alpha1.ScanFinding) bool { return x.Name == name && x.Rule == "never-remediates" })
		if ours.Machines != totals[name] || ours.Budget != stock || (stuck || check.Check.RemediationOff()) != (stock == 0) {
			t.Errorf("%s of %d: the stock controller allows %d; we say %d of %d, and never-remediates is %v",
				ours.MaxUnhealthy, totals[name], stock, ours.Budget, ours.Machines, stuck)
		}
	}
}

func TestAdmissionOutlivesACheckThatBlindsTheStockController(t *testing.T) {
	t.Parallel()
	c, ctx := privateCluster(t, sandbox.Options{NodeGrace: sandbox.ShortNodeGrace}), t.Context()
	r := &admissionRig{Cluster: c}
	machines, err := c.AddPool(ctx, sandbox.Pool{Name: "two", Replicas: 2})
	sandbox.Must(t, err)
	r.admits(t, admissionCheck("blinding", "two", "40%", "900s", "1h 30m"), "apply", "-f", "-")

	r.guard, err = c.Guard(ctx, quickPolicy(), sandbox.ReplicaOptions{})
	sandbox.Must(t, err)
	if message := waitForScan(t, c, r.guard, "blinding", "unreadable-value"); !strings.Contains(message, "the stock controller is blind") {
		t.Errorf("got %q", message)
	}
	waitForScan(t, c, r.guard, "blinding", "never-remediates")
	r.refuses(t, "(unreadable-value)", admissionCheck("another", "two", "1", "900s", "1h 30m"), "apply", "-f", "-")

	sandbox.Must(t, c.DeleteInstance(ctx, machines[0].Name))
	sandbox.Must(t, c.WaitUntilGone(ctx, &machines[0]))
	_, err = c.WaitForPool(ctx, "two")
	sandbox.Must(t, err)
	if repairs, err := c.Repairs(ctx, machines[0].Name); err != nil || len(repairs) == 0 {
		t.Errorf("got the Repairs %v and the error %v", repairs, err)
	}

	// The value can be put right without the check's other fault being put right too.
	r.admits(t, "", "patch", "mhc/blinding", "--type=merge", "-p", `{"spec":{"nodeStartupTimeout":"1h30m"}}`)
	sandbox.Eventually(t, "the finding to go", func() error {
		policy, err := c.Policy(ctx)
		sandbox.Must(t, err)
		if found := policy.Status.Findings; len(found) != 1 || found[0].Rule != "never-remediates" {
			return fmt.Errorf("got %+v", found)
		}
		return nil
	})
}

//go:build clouds

package clouds

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
)

const cloudCalls = "machineguard_cloud_calls_total"

// guarded starts a cluster on a cloud, with one whole pool, and machineguard with a folder of credentials.
func guarded(t *testing.T, backing sandbox.Cloud, pool sandbox.Pool, credentials string) (*sandbox.Cluster, *sandbox.Replica, []machinev1.Machine) {
	t.Helper()
	c := sandbox.StartForTest(t, sandbox.Options{Cloud: backing, NodeGrace: sandbox.ShortNodeGrace, Workers: 4, APIAudit: true, APIAuditUser: sandbox.GuardUser})
	machines, err := c.AddPool(t.Context(), pool)
	sandbox.Must(t, err)
	guard, err := c.Guard(t.Context(), v1alpha1.GuardPolicySpec{}, sandbox.ReplicaOptions{
		Args: []string{"--cloud=" + strings.ToLower(string(pool.Platform)), "--cloud-credentials=" + credentials},
	})
	sandbox.Must(t, err)
	return c, guard, machines
}

// healed waits until a Machine is replaced, and returns the record of its deletion.
func healed(t *testing.T, c *sandbox.Cluster, pool string, lost *machinev1.Machine) v1alpha1.RepairSpec {
	t.Helper()
	sandbox.Must(t, c.WaitUntilGone(t.Context(), lost))
	_, err := c.WaitForPool(t.Context(), pool)
	sandbox.Must(t, err)
	repairs, err := c.Repairs(t.Context(), lost.Name)
	sandbox.Must(t, err)
	for _, r := range repairs {
		if r.Spec.Action == v1alpha1.ActionDeleteMachine && r.Status.Outcome == v1alpha1.OutcomeExecuted {
			t.Logf("%s: evidence %q, provider error %q", r.Spec.Reason, r.Spec.Evidence, r.Spec.ProviderError)
			return r.Spec
		}
	}
	t.Fatalf("no deletion of %s among %+v", lost.Name, repairs)
	return v1alpha1.RepairSpec{}
}

func mustHave(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s is %q, without %q", what, got, want)
	}
}

func TestHealsOnNova(t *testing.T) {
	t.Parallel()
	ctx, demo := t.Context(), loginAs(t, "demo")
	c, guard, workers := guarded(t, demo, sandbox.Pool{Name: "workers", Replicas: 2, Platform: sandbox.OpenStack},
		writeSecret(t, t.TempDir(), "clouds.yaml", cloudsYAML("demo")))
	sandbox.Consistently(t, 5*time.Second, "no cloud call for a healthy fleet", func() error {
		metrics, err := guard.Metrics(ctx)
		if calls := metrics.Sum(cloudCalls); calls > 0 {
			return fmt.Errorf("there were %v", calls)
		}
		return err
	})

	t.Run("no-valid-host", func(t *testing.T) {
		t.Parallel()
		demo.tooBig.Store("burst", true)
		sandbox.Must(t, c.Client.Create(ctx, sandbox.Pool{Name: "burst", Replicas: 1}.MachineSet()))
		var record v1alpha1.RepairSpec
		sandbox.Eventually(t, "a Repair", func() error {
			repairs, err := c.Repairs(ctx, "burst")
			if len(repairs) == 0 {
				return errors.Join(errors.New("there is none"), err)
			}
			record = repairs[0].Spec
			return nil
		})
		record = healed(t, c, "burst", sandbox.Pool{Name: record.Machine.Name}.Machine())
		mustHave(t, "the provider error", record.ProviderError, "No valid host was found.")
		if _, err := demo.Get(ctx, record.ProviderID); !errors.Is(err, sandbox.ErrNotFound) {
			t.Errorf("the server in ERROR was left behind: %v", err)
		}
	})

	t.Run("instance-deleted", func(t *testing.T) {
		t.Parallel()
		// The incident's check allows no remediation, so it gets in only with a waiver.
		check := sandbox.HealthCheck("workers", "40%", 5*time.Minute)
		check.Annotations = map[string]string{v1alpha1.AnnotationWaive: "never-remediates", v1alpha1.AnnotationWaiveReason: "the incident"}
		sandbox.Must(t, c.Client.Create(ctx, check))
		sandbox.Must(t, c.DeleteInstance(ctx, workers[0].Name))
		record := healed(t, c, "workers", &workers[0])
		mustHave(t, "the evidence", strings.Join(record.Evidence, "; "), "Nova says the compute host deleted the server")
		_, err := demo.Get(ctx, *workers[1].Spec.ProviderID)
		sandbox.Must(t, err)
	})
}

func TestHealsOnEC2(t *testing.T) {
	t.Parallel()
	c, _, workers := guarded(t, newMoto(), sandbox.Pool{Name: "zonal", Replicas: 1, Zone: awsZone, Platform: sandbox.AWS}, staticKeys(t))
	sandbox.Must(t, c.DeleteInstance(t.Context(), workers[0].Name))
	record := healed(t, c, "zonal", &workers[0])
	mustHave(t, "the evidence", strings.Join(record.Evidence, "; "), "EC2 says the instance is terminated")
}

func TestAnotherProjectsCredentialsDeleteNothing(t *testing.T) {
	t.Parallel()
	ctx, demo := t.Context(), loginAs(t, "demo")
	c, _, machines := guarded(t, demo, sandbox.Pool{Name: "workers", Replicas: 2, Platform: sandbox.OpenStack},
		writeSecret(t, t.TempDir(), "clouds.yaml", cloudsYAML("other")))
	c.SetProviderCloud(loginAs(t, "other"))

	untouched := func() error {
		for _, m := range machines {
			if current, err := c.Machine(ctx, m.Name); err != nil || current.DeletionTimestamp != nil {
				return errors.Join(fmt.Errorf("%s was deleted", m.Name), err)
			}
			if _, err := c.Node(ctx, m.Name); err != nil {
				return err
			}
		}
		repairs, err := c.Repairs(ctx, "")
		if len(repairs) > 0 {
			return fmt.Errorf("there is a Repair: %+v", repairs[0].Spec)
		}
		return err
	}
	explains := func(m machinev1.Machine, reason decide.Reason) {
		t.Helper()
		status := c.Machineguard(ctx, "", "status", m.Name)
		t.Logf("status %s:\n%s%s", m.Name, status.Stdout, status.Stderr)
		mustHave(t, "the status", status.Stdout, string(reason))
		mustHave(t, "the status", status.Stdout, "credentials")
	}
	// reboot keeps a server off for longer than it takes to confirm a Node as down and for repair.delay to pass.
	reboot := func(m machinev1.Machine, reason decide.Reason) {
		t.Helper()
		sandbox.Must(t, servers.Stop(ctx, demo.client, serverID(*m.Spec.ProviderID)).ExtractErr())
		sandbox.Must(t, c.WaitForNode(ctx, m.Name, corev1.ConditionUnknown))
		_, err := c.WaitForPhase(ctx, m.Name, machinev1.PhaseFailed)
		sandbox.Must(t, err)
		sandbox.Consistently(t, 40*time.Second, "nothing to be deleted", untouched)
		explains(m, reason)
		sandbox.Must(t, servers.Start(ctx, demo.client, serverID(*m.Spec.ProviderID)).ExtractErr())
		sandbox.Must(t, c.WaitForNode(ctx, m.Name, corev1.ConditionTrue))
	}

	// One Machine fails while its Node is alive, so the provider is not believed about the other,
	// which fails only because its reboot makes the provider look.
	early, late := machines[0], machines[1]
	sandbox.Must(t, c.Touch(ctx, early.Name))
	reboot(late, decide.ProviderNotCredible)
	sandbox.Eventually(t, "the misreport to be recorded", func() error {
		m, err := c.Machine(ctx, early.Name)
		if err == nil && m.Annotations[v1alpha1.AnnotationMisreported] == "" {
			return errors.New("it is not")
		}
		return err
	})
	reboot(early, decide.Misreported)
	sandbox.Must(t, untouched())
}

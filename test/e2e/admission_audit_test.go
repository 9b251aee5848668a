package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

func TestAdmissionAudit(t *testing.T) {
	t.Parallel()
	r := newAdmissionRig(t, sandbox.ReplicaOptions{})
	var defaults v1alpha1.AdmissionPolicy
	r.run(t, "a denial leaves three records", defaults, r.testThreeRecords)
	r.run(t, "retries", defaults, r.testRetries)
	r.run(t, "a full disk", defaults, r.testFullDisk)
}

func (r *admissionRig) testThreeRecords(t *testing.T) {
	r.refuses(t, roundsDown, admissionCheck("dry", "two", "40%"), "apply", "--dry-run=server", "-f", "-")
	r.refuses(t, roundsDown, admissionCheck("real", "two", "40%"), "apply", "-f", "-")

	line := r.audited(t, "real", "denied")
	if line.User != "admin" || !slices.Contains(line.Groups, "system:authenticated") || line.Operation != "CREATE" || line.DryRun ||
		line.Object.Kind != "MachineHealthCheck" || line.Time.IsZero() || line.Rules() != "never-remediates" || !strings.Contains(string(line.Spec), `"0.1h"`) {
		t.Errorf("got %+v", line)
	}

	const prefix = "validate-machinehealthcheck.machineguard.io/"
	sandbox.Eventually(t, "the API server's audit log", func() error {
		events, err := r.APIAuditEvents()
		sandbox.Must(t, err)
		i := slices.IndexFunc(events, func(e auditv1.Event) bool { return e.Annotations[prefix+"request-uid"] == line.RequestUID })
		if i < 0 {
			return errors.New("no event has our request's UID")
		}
		if a := events[i].Annotations; a[prefix+"verdict"] != "denied" || a[prefix+"rules"] != "never-remediates" || a[prefix+"findings"] != roundsDown {
			t.Errorf("got the annotations %q", a)
		}
		return nil
	})

	r.waitForRejection(t, "real", 1)
	table := r.OC(t.Context(), "", "get", "rejections").Stdout
	if !regexp.MustCompile(`^NAME +OBJECT +USER +RULES +COUNT +LAST-SEEN +AGE\nreal-\w+ +real +admin +never-remediates +1 +\w+ +\w+\n$`).MatchString(table) {
		t.Errorf("want the real denial and not the dry run before it, got:\n%s", table)
	}
	if !r.audited(t, "dry", "denied").DryRun {
		t.Error("the dry run is not marked")
	}
}

func (r *admissionRig) testRetries(t *testing.T) {
	const retries = 200
	for range retries {
		if err := r.Client.Create(t.Context(), sandbox.HealthCheck("two", "40%", time.Hour)); !apierrors.IsForbidden(err) {
			t.Fatalf("got %v", err)
		}
	}
	// It owes most of the count now, and must write it on its way out.
	sandbox.Must(t, r.guard.Terminate())
	got := r.rejectionsOf(t, "two")
	if len(got) != 1 || got[0].Status.Count != retries {
		t.Fatalf("got %+v", got)
	}
	// With doubling waits, this many would take 12 minutes.
	if writes := got[0].Generation; writes > 12 {
		t.Errorf("%d writes", writes)
	}
	if lines := slices.DeleteFunc(r.guard.AuditLines(), func(line string) bool { return !strings.Contains(line, `"name":"two"`) }); len(lines) != retries {
		t.Errorf("%d audit lines", len(lines))
	}

	r.startReplica(t, sandbox.ReplicaOptions{})
	if err := r.Client.Create(t.Context(), sandbox.HealthCheck("two", "40%", time.Hour)); !apierrors.IsForbidden(err) {
		t.Fatalf("got %v", err)
	}
	r.waitForRejection(t, "two", retries+1)
}

func (r *admissionRig) testFullDisk(t *testing.T) {
	sandbox.Must(t, r.guard.Terminate())
	r.startReplica(t, sandbox.ReplicaOptions{Args: []string{"--audit-log=/dev/full"}})
	r.refuses(t, roundsDown, admissionCheck("full", "two", "40%"), "apply", "-f", "-")
	r.admits(t, admissionCheck("full", "two", "40%",
		"annotations: {}", "annotations: {machineguard.io/waive: never-remediates, machineguard.io/waive-reason: x}"), "apply", "-f", "-")
	r.waitForRejection(t, "full", 1)
	sandbox.Eventually(t, "both failures to be counted and logged", func() error {
		metrics, err := r.guard.Metrics(t.Context())
		sandbox.Must(t, err)
		counted, logged := metrics.Sum("machineguard_audit_failures_total", "sink=log"), strings.Count(r.guard.Logs(), "no space left on device")
		if counted != 2 || logged != 2 {
			return fmt.Errorf("counted %v, logged %d", counted, logged)
		}
		return nil
	})
}

func (r *admissionRig) startReplica(t *testing.T, opts sandbox.ReplicaOptions) {
	t.Helper()
	var err error
	r.guard, err = r.StartReplica(t.Context(), opts)
	sandbox.Must(t, err)
	sandbox.Must(t, r.WaitForWebhooks(t.Context()))
}

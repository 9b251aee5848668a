//go:build nodes

package install

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

// released is the commit whose installations must be able to upgrade.
const released = "a8b0b1a"

// checkOutReleased returns a folder with that commit's files.
func checkOutReleased(t *testing.T, c *sandbox.Cluster) string {
	t.Helper()
	dir := t.TempDir()
	if out, err := shell(t, c, fmt.Sprintf("set -o pipefail; git archive %s | tar -x -C %s", released, dir)); err != nil {
		t.Fatalf("checking out commit %s, which a shallow clone lacks: %v\n%s", released, err, out)
	}
	return dir
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	s := NewSite(t, sandbox.Options{})
	s.addWorkers(t)
	s.addCloudCA(t)
	startCredentialOperator(t, s.Cluster, false)

	old := checkOutReleased(t, s.Cluster)
	const oldImage = "registry.invalid/machineguard:" + released
	archive := filepath.Join(t.TempDir(), "image.tar")
	mustShell(t, s.Cluster, fmt.Sprintf("podman build $BUILD_ARGS --tag %s %s; podman save --output %s %[1]s", oldImage, old, archive))
	s.loadImages(t, archive)
	mustShell(t, s.Cluster, "make -C "+old+" deploy COMPONENTS='openstack monitoring' IMG="+oldImage)
	// Commit a6943e9 put the request elsewhere, and an upgrade by hand leaves it there.
	s.oc(t, "delete", "credentialsrequest", "-n", name, name)
	applyFiles(t, s.Cluster, "testdata/a6943e9/credentialsrequest.yaml")
	s.waitForStatus(t, "2 replicas ready; the webhook answers", "can block OpenShift's upgrades")
	if image := s.waitForPods(t)[0].Spec.Containers[0].Image; image != oldImage {
		t.Fatalf("the pods have the image %s, so they run today's binary", image)
	}
	s.waitForCloudSecret(t, operatorNamespace)

	// The wait outlasts the test, however slow the upgrade.
	s.applyPolicy(t, "{repair: {delay: 1s, backoff: {initial: 1h}}}")
	const pool, held = "full", `machineguard_holds{reason="Backoff"} 1`
	s.Sim.SetCapacity(pool, false)
	must(t, s.Client.Create(t.Context(), sandbox.Pool{Name: pool, Replicas: 1}.MachineSet()))
	s.waitForSeries(t, s.Config.BearerToken, held, 1)
	stepsAre := func(want ...int32) error {
		repairs, err := s.Repairs(t.Context(), pool)
		var steps []int32
		for _, repair := range repairs {
			if repair.Spec.Action == v1alpha1.ActionDeleteMachine && repair.Status.Outcome == v1alpha1.OutcomeExecuted {
				steps = append(steps, repair.Spec.BackoffStep)
			}
		}
		if instances := len(s.Sim.Records(pool)); err == nil && (!slices.Equal(steps, want) || instances != len(want)+1) {
			return fmt.Errorf("%d instances were made, and the deletions have the steps %v", instances, steps)
		}
		return err
	}
	must(t, stepsAre(0))

	s.replacesBothPods(deploy)(t)

	s.waitForCloudSecret(t, name)
	s.casReachThePods(t)
	s.waitForSeries(t, s.Config.BearerToken, held, 1)
	sandbox.Consistently(t, 5*time.Second, "the backoff to hold", func() error { return stepsAre(0) })

	s.Sim.SetCapacity(pool, true)
	s.applyPolicy(t, "{repair: {delay: 1s, backoff: {initial: 10s}}}")
	_, err := s.WaitForPool(t.Context(), pool)
	must(t, err)
	eventually(t, "the next step to be recorded", func() error { return stepsAre(0, 1) })

	repairs, err := s.Repairs(t.Context(), pool)
	must(t, err)
	for _, repair := range repairs {
		if told := s.Machineguard(t.Context(), "", "history", repair.Spec.Machine.Name); !strings.Contains(told.Stdout, string(repair.Spec.Action)) {
			t.Errorf("the history lacks Repair %s: %+v", repair.Name, told)
		}
	}
}

// waitForCloudSecret waits until the only request is in a namespace, and has its Secret.
func (s *Site) waitForCloudSecret(t *testing.T, namespace string) {
	t.Helper()
	eventually(t, "the cloud's Secret", func() error {
		requests := s.oc(t, "get", "credentialsrequests", "-A", "-o", "jsonpath={.items[*].metadata.namespace}")
		annotations := s.oc(t, "get", "secret", "--ignore-not-found", "-n", name, cloudSecret, "-o", "jsonpath={.metadata.annotations}")
		if requests != namespace || !strings.Contains(annotations, `"`+namespace+"/"+name+`"`) {
			return fmt.Errorf("there are requests in %q, and the Secret has %q", requests, annotations)
		}
		return nil
	})
}

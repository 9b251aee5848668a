//go:build nodes

package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/install"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

// machineguard has credentials for one cloud, so each has a cluster.
func TestNodesHealOnOpenStack(t *testing.T) { testIncidents(t, sandbox.OpenStack) }
func TestNodesHealOnAWS(t *testing.T)       { testIncidents(t, sandbox.AWS) }

func testIncidents(t *testing.T, platform sandbox.Platform) {
	t.Parallel()
	s := install.NewSite(t, sandbox.Options{NodeGrace: sandbox.ShortNodeGrace, AttachmentCheck: sandbox.ShortAttachmentCheck, Workers: 4})
	incidents := slices.DeleteFunc(incident.WithVolumes(), func(i incident.Incident) bool { return i.Platform != platform })
	must(t, incident.SetUp(t.Context(), s.Cluster, 10*time.Second, incidents...))
	// A fence runs beside the incidents in the cluster that has fewer of them.
	var database *corev1.Pod
	if platform == sandbox.AWS {
		database = addDatabaseOn(t, s.Cluster, platform)
	}
	cloud := s.Deploy(t, platform, "{drain: {unreachableTimeout: 20s}, repair: {delay: 2s}, "+fenceTheDatabase+"}")

	var running sync.WaitGroup
	if database != nil {
		running.Go(func() {
			t.Run("frozen-host", func(t *testing.T) { testAFrozenHostIsFenced(t, s.Cluster, cloud, database) })
		})
	}
	for _, i := range incidents {
		running.Go(func() { t.Run(i.Name, func(t *testing.T) { heals(t, s.Cluster, i) }) })
	}
	running.Wait()
	for _, instance := range s.Sim.Records(incident.SteadyPool) {
		if !instance.Deleted.IsZero() {
			t.Errorf("the healthy %s was destroyed", instance.Spec.Name)
		}
	}
}

func heals(t *testing.T, c *sandbox.Cluster, i incident.Incident) {
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	// The pool that finds no host has no Node at first.
	var writers []string
	if pod, err := c.RunningPod(ctx, i.Name); err == nil {
		writers = append(writers, pod.Spec.NodeName)
		waitForWriters(t, c, i.Name, writers...)
	}
	run, err := i.Break(ctx, c)
	must(t, err)
	must(t, run.Follow(ctx, func(n incident.Note) { t.Log(n.After.Round(time.Second), n.Text) }))

	if run.Repair == nil || len(writers) > 0 && run.Release == nil {
		t.Errorf("it healed without machineguard: the Repair is %v, and the release %v", run.Repair, run.Release)
	}
	if _, ended := run.InstanceEnded(); !ended {
		t.Errorf("the instance of %s is left", run.Victim)
	}
	pod, err := c.RunningPod(ctx, i.Name)
	must(t, errors.Join(err, run.Harm()))
	waitForWriters(t, c, i.Name, append(writers, pod.Spec.NodeName)...)
}

// Every timer has its default, so the fence is due before Kubernetes misses the Node.
func TestNodesAreLeftAloneInAPartitionUnlessTheirPoolIsFenced(t *testing.T) {
	t.Parallel()
	s, ctx := install.NewSite(t, sandbox.Options{}), t.Context()
	pod := addDatabase(t, s.Cluster)
	cloud := s.Deploy(t, sandbox.OpenStack, "{}")
	node, err := s.Node(ctx, pod.Spec.NodeName)
	must(t, err)
	untouched := func() error {
		_, instanceErr := s.Sim.Get(ctx, node.Spec.ProviderID)
		machine, machineErr := s.Machine(ctx, node.Name)
		now, nodeErr := s.Node(ctx, node.Name)
		pods, podsErr := s.Pods(ctx, name)
		switch err := errors.Join(instanceErr, machineErr, nodeErr, podsErr); {
		case err != nil:
			return err
		case machine.DeletionTimestamp != nil || len(s.Sim.Records(name)) != 2:
			return errors.New("its Machine is being replaced")
		case cloud.Switches(node.Spec.ProviderID) != (cloudapi.Switches{}):
			return errors.New("the cloud was asked to switch its instance")
		case outOfService(now):
			return errors.New("its Node is out of service")
		case len(pods) != 1 || pods[0].UID != pod.UID || pods[0].DeletionTimestamp != nil:
			return errors.New("its pod was deleted")
		case s.Disk(name).Holder != node.Spec.ProviderID:
			return fmt.Errorf("its disk is %+v", s.Disk(name))
		}
		return nil
	}

	must(t, s.Partition(node.Name, true))
	must(t, s.WaitForNode(ctx, node.Name, corev1.ConditionUnknown))
	sandbox.Consistently(t, 40*time.Second, "nothing to be taken from the Node", untouched)
	keepsWriting(t, s.Cluster)
	if cloud.Lookups(node.Spec.ProviderID) == 0 {
		t.Error("machineguard never noticed")
	}

	must(t, s.Partition(node.Name, false))
	_, err = s.WaitForPool(ctx, name)
	must(t, err)
	eventually(t, "the pod to be ready again", func() error {
		_, err := s.RunningPod(ctx, name)
		return err
	})
	sandbox.Consistently(t, 10*time.Second, "it to stay so", untouched)
	keepsWriting(t, s.Cluster)
	waitForWriters(t, s.Cluster, name, node.Name)

	must(t, s.ApplyFastFailover(ctx, name))
	testAPartitionedHostIsFenced(t, s.Cluster, cloud, pod)
}

// A control-plane Node takes an API server with it, and the standby may have been connected to that one. Every timer
// has its default. The times in docs/performance.md are those that this test logs.
func TestNodesOutliveTheLeaders(t *testing.T) {
	t.Parallel()
	s, ctx := install.NewSite(t, sandbox.Options{}), t.Context()
	pod := addDatabase(t, s.Cluster)
	s.Deploy(t, sandbox.OpenStack, "{}")
	leader, standby := s.Leader(t)

	must(t, s.SilenceAPIConnections(&standby))
	fault := time.Now()
	must(t, s.DeleteInstance(ctx, pod.Spec.NodeName))
	// The slow case, and the usual one: a standby that has missed the last renewal counts the Lease's term from when it sees that.
	s.WaitForRenewal(t)
	must(t, s.SwitchOff(ctx, leader.Spec.NodeName))
	took := func(what string, check func() error) {
		eventually(t, what, check)
		t.Logf("waited %.1f s for %s", time.Since(fault).Seconds(), what)
	}
	took("a new leader", func() error { return s.Leads(ctx, standby) })
	took("the release", func() error {
		var now corev1.Pod
		err := s.Client.Get(ctx, client.ObjectKeyFromObject(pod), &now)
		if apierrors.IsNotFound(err) || err == nil && now.UID != pod.UID {
			return nil
		}
		return errors.Join(err, errors.New("the old pod is still there"))
	})
	var moved *corev1.Pod
	took("the workload to run again", func() (err error) {
		moved, err = s.RunningPod(ctx, name)
		return err
	})
	waitForWriters(t, s.Cluster, name, pod.Spec.NodeName, moved.Spec.NodeName)

	must(t, s.Boot(ctx, leader.Spec.NodeName))
	_, err := s.WaitForPool(ctx, name)
	must(t, errors.Join(err, s.WaitForWebhooks(ctx)))
	if records := s.Sim.Records(leader.Spec.NodeName); len(records) != 1 || !records[0].Deleted.IsZero() {
		t.Errorf("the control plane's instance was not kept: %+v", records)
	}
	if now, _ := s.Leader(t); now.Name != standby.Name {
		t.Errorf("%s leads, and not %s", now.Name, standby.Name)
	}
}

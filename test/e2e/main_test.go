// Package e2e tests the machineguard binary in the sandbox.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

// privateClusters bounds the clusters that run beside the shared one.
var privateClusters = make(chan struct{}, 14)

// starting has them start one at a time. A start costs more CPU than minutes of running, so many at once would starve
// the tests under way. This way a busy machine also runs fewer side by side.
var starting sync.Mutex

// longest are the tests that wait for minutes. They start first, so that the others run while they wait.
var longest = []string{
	"TestAFenceSurvivesAKillAfterEveryStep", "TestWhatMayBeAliveIsKept", "TestFencingOnOpenStack",
	"TestTheHealthChecksDeletesAreGuarded", "TestPoolsDifferAndPeopleDecide", "TestBackoffSurvivesKillsAndEndsWhenCapacityReturns",
	"TestReleasingOnAWSThroughObserveACrashAndLostPermissions", "TestAWorkloadIsReleasedOnlyOnProof", "TestStaleCaches",
	"TestIncidentsHealWithoutCloudCredentials", "TestHistoryTellsAnOutageAndAWaiverAfterARestart", "TestStatusNamesTheCause",
	"TestNothingIsForcedInAnUnreachableZone", "TestAStormOutlastsItsReplacementsAndItsLeader", "TestLosingThePolicyLoosensNothing",
	"TestFencingOnBareMetal", "TestProofAndFencingOnVSphere",
	"TestTheHistoryAloneTellsANightOfFaults",
}

// givingWay lets only one of the other tests queue for a start at a time, which puts the longest ahead of the rest.
var givingWay sync.Mutex

var shared struct {
	once    sync.Once
	cluster *sandbox.Cluster
	guard   *sandbox.Replica
	err     error
}

func TestMain(m *testing.M) {
	// These tests mostly wait, so the number of cores is no limit for them. A -parallel flag still wins.
	if err := flag.Set("test.parallel", "64"); err != nil {
		panic(err)
	}
	code := m.Run()
	if c := shared.cluster; c != nil {
		if code != 0 {
			c.KeepFiles()
			fmt.Println("the shared sandbox's logs are in", c.Dir)
		}
		if err := c.Stop(); err != nil {
			fmt.Println("FAIL:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// quickPolicy shortens the waits before an action. Admission keeps its defaults.
func quickPolicy() v1alpha1.GuardPolicySpec {
	return v1alpha1.GuardPolicySpec{
		Drain:  v1alpha1.DrainPolicy{UnreachableTimeout: "20s"},
		Repair: v1alpha1.RepairPolicy{Delay: "2s", RebootGrace: "5s"},
	}
}

// sharedCluster returns the cluster, and its one replica, for parallel tests that keep to their own pools and zones
// and leave the policy and the replica alone. A misreport that lasts 2m would discredit the provider for them all.
// It has quickPolicy, and no number of lost Nodes is a storm in it.
func sharedCluster(t *testing.T) (*sandbox.Cluster, *sandbox.Replica) {
	t.Helper()
	shared.once.Do(func() {
		ctx := context.Background()
		shared.cluster, shared.err = sandbox.Start(ctx, sandbox.Options{NodeGrace: sandbox.ShortNodeGrace, Workers: 8, APIAudit: true})
		if shared.err != nil {
			return
		}
		policy := quickPolicy()
		policy.Repair.Storm.MinNodes = new(int32(1000))
		shared.guard, shared.err = shared.cluster.Guard(ctx, policy, sandbox.ReplicaOptions{})
	})
	sandbox.Must(t, shared.err)
	return shared.cluster, shared.guard
}

// privateCluster starts a cluster for one test, with nothing of machineguard's installed. It waits for its turn, so
// call it after t.Parallel, and once in a test.
func privateCluster(t *testing.T, opts sandbox.Options) *sandbox.Cluster {
	t.Helper()
	asked := time.Now()
	if !slices.Contains(longest, t.Name()) {
		givingWay.Lock()
		defer givingWay.Unlock()
	}
	privateClusters <- struct{}{}
	t.Cleanup(func() { <-privateClusters })
	starting.Lock()
	defer starting.Unlock()
	t.Logf("waited %s for its turn to start a cluster", time.Since(asked).Round(time.Second))
	return sandbox.StartForTest(t, opts)
}

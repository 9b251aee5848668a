package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

// lateLeaseMemory is a little over the time for which one late Lease makes the fence of another Node wait for Ready=Unknown.
const lateLeaseMemory = 130 * time.Second

var fencingEverywhere = v1alpha1.GuardPolicySpec{Repair: v1alpha1.RepairPolicy{FenceAfter: "30s"}}

func benchFence(ctx context.Context, s settings) error {
	hung := incident.HungHost()
	tolerant := hung
	tolerant.Name = "tolerant-host"
	tolerant.ToleratesLostNode = true
	onAWS := hung
	onAWS.Platform = sandbox.AWS
	fenced := func(id, name string, i incident.Incident, apart bool) *incidentArm {
		plays := []incident.Incident{i}
		return &incidentArm{id: id, name: name, guarded: true, cloud: i.Platform, policy: fencingEverywhere, apart: apart, plays: plays}
	}
	timing := timers{calm: lateLeaseMemory, limit: 16 * time.Minute}
	arms, err := playArms(ctx, s, timing, []*incidentArm{
		{id: "stock", name: "stock alone", plays: []incident.Incident{hung, tolerant}},
		{id: armNone, name: "no credentials", guarded: true, plays: []incident.Incident{hung}},
		{id: "openstack", name: "OpenStack, no fence", guarded: true, cloud: sandbox.OpenStack, plays: []incident.Incident{hung}},
		fenced("fenced", "OpenStack, fenced", hung, true),
		fenced("fenced-aws", "AWS, fenced", onAWS, true),
		fenced("fenced-together", fmt.Sprintf("OpenStack, fenced, a host every %s", stagger), hung, false),
	})
	if err != nil {
		return err
	}
	printFences(arms, timing.limit)
	printClocks(arms)
	var failures error
	for _, arm := range arms {
		failures = errors.Join(failures, arm.judge(), arm.judgeSwitches())
	}
	return failures
}

// judgeSwitches fails unless each hung host of a fenced arm was switched off and on once and kept, and none of another arm was.
func (a *incidentArm) judgeSwitches() (failures error) {
	var want []sandbox.Switch
	if a.policy.Repair.FenceAfter != "" {
		want = []sandbox.Switch{sandbox.SwitchStop, sandbox.SwitchStart}
	}
	for _, runs := range a.runs {
		for _, run := range runs {
			var got []sandbox.Switch
			for _, operation := range run.Instance().Operations {
				got = append(got, operation.Switch)
			}
			_, destroyed := run.InstanceEnded()
			if !slices.Equal(got, want) || want != nil && destroyed {
				failures = errors.Join(failures,
					fmt.Errorf("%s in the arm %q had the switches %v, want %v; destroyed: %t", run.Name, a.name, got, want, destroyed))
			}
		}
	}
	return failures
}

// waitForRenewal returns a time after the next renewal of the Lease of a workload's Node.
func waitForRenewal(ctx context.Context, c *sandbox.Cluster, workload string, after time.Duration) error {
	pod, err := c.RunningPod(ctx, workload)
	if err != nil {
		return err
	}
	start := time.Now()
	var lease coordinationv1.Lease
	if err := sandbox.Until(ctx, "a renewal of the Lease "+pod.Spec.NodeName, func() error {
		err := c.Client.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: pod.Spec.NodeName}, &lease)
		if err == nil && lease.Spec.RenewTime.Time.Before(start) {
			return errors.New("it has not moved")
		}
		return err
	}); err != nil {
		return err
	}
	return pause(ctx, time.Until(lease.Spec.RenewTime.Add(after)))
}

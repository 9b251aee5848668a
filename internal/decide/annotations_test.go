package decide

import (
	"maps"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/when"
)

func TestAnnotationsToSet(t *testing.T) {
	const stamp = "2030-01-02T12:00:00Z"
	recheck := func(value string) map[string]string { return map[string]string{v1alpha1.AnnotationRecheck: value} }
	rechecked := func(value string) change { return annotated(v1alpha1.AnnotationRecheck, value) }
	misreport := map[string]string{v1alpha1.AnnotationMisreported: stamp}
	down := downFor(time.Hour)
	seenLongAgo := all(cloudSays(cloud.Exists), func(s *scene) { s.askedAt = ago(time.Hour) })
	for _, tc := range []struct {
		name    string
		change  change
		want    map[string]string
		revisit time.Duration
	}{
		{"down", down, recheck(stamp + "/1"), 0},
		{"missing", noNode, recheck(stamp + "/1"), 0},
		{"too soon for the next", all(down, rechecked("2030-01-02T11:59:30Z/3")), nil, 10 * time.Second},
		{"time for the next", all(down, rechecked("2030-01-02T11:59:20Z/3")), recheck(stamp + "/4"), 0},
		{"the wait is capped", all(down, rechecked("2030-01-02T11:59:00Z/900")), nil, 9 * time.Minute},
		{"from earlier trouble", all(downFor(time.Minute), rechecked("2030-01-02T11:58:00Z/9")), recheck(stamp + "/1"), 0},
		{"from earlier trouble, and its Node is gone", all(noNode, rechecked("2030-01-02T11:30:00Z/9")), recheck(stamp + "/1"), 0},
		{"too soon for the next, and its Node is gone", all(noNode, rechecked("2030-01-02T11:59:30Z/3")), nil, 10 * time.Second},
		{"the cloud has no record of it", all(down, cloudSays(cloud.NotFound)), recheck(stamp + "/1"), 0},
		{"edited by hand", all(down, rechecked("please")), recheck(stamp + "/1"), 0},
		{"from the future", all(down, rechecked("2040-01-01T00:00:00Z/1")), recheck(stamp + "/1"), 0},
		{"not yet confirmed", all(down, leases("1")), nil, evidence.LeaseWindow},
		{"control plane", all(down, isMaster), nil, 0},
		{"hook", all(down, hooked), nil, 0},
		{"hands-off", all(down, handsOff), nil, 0},
		{"storm", all(down, storm), nil, 0},
		{"stopped, says the provider", all(down, stopped), nil, 0},
		{"stopped, and its Node is gone", all(noNode, stopped), nil, 0},
		{"stopped, says the Node's taint", all(down, func(s *scene) { s.node.ShutDown = true }), nil, 0},
		{"the provider is not credible", all(down, wrongAboutAnother(5*time.Minute)), nil, 10*time.Minute + time.Second},
		{"the provider is credible again", all(down, wrongAboutAnother(16*time.Minute)), recheck(stamp + "/1"), 0},
		{"the cloud has just seen it", all(down, cloudSays(cloud.Exists)), nil, 5 * time.Minute},
		{"the cloud saw it long ago", all(down, seenLongAgo), recheck(stamp + "/1"), 0},
		{"the cloud saw it long ago, and no longer answers", all(down, seenLongAgo, cloudFails), recheck(stamp + "/1"), 0},
		{"started again, says the cloud", all(down, seenLongAgo, stopped), recheck(stamp + "/1"), 0},
		{"perhaps stopped since the cloud last answered", all(down, seenLongAgo, cloudFails, stopped), nil, 0},
		{"the cloud has yet to answer", all(down, awaitsCloud), nil, 30 * time.Second},
		{"an unproven delete", all(down, cloudSays(cloud.Unproven)), nil, 0},
		{"covered, and perhaps rebooting", all(downFor(time.Minute), check("", `"maxUnhealthy": 1`)), nil, 9 * time.Minute},
		{"covered, and down for long", all(down, check("", `"maxUnhealthy": 1`)), recheck(stamp + "/1"), 0},
		{"covered, and its Node is gone", all(noNode, check("", `"maxUnhealthy": 1`)), recheck(stamp + "/1"), 0},
		{"a stalled watch", all(down, stalled), nil, 0},
		{"Observe", all(down, observing), nil, 0},

		{"misreport to come", missingFor(time.Minute), nil, time.Minute},
		{"misreport", missingFor(evidence.LifeAfter), misreport, 0},
		{"misreport by the cloud's word", all(lost, cloudSays(cloud.Exists)), misreport, 0},
		{"misreport known", all(missingFor(time.Hour), wasMisreported), nil, 0},
		{"misreport on the control plane", all(missingFor(time.Hour), isMaster), nil, 0},
		{"an unproven delete is no misreport", all(lost, cloudSays(cloud.Unproven)), nil, 0},
		{"contradicted, but not Failed", all(down, knows("m", storedEntry{Contradiction: string(InstanceExists)})), nil, 0},
		{"misreport while a drain is forced", all(missingFor(time.Hour), deletingFor(time.Hour), annotated(v1alpha1.AnnotationDrainTimeoutAction, "Force")), nil, 0},

		{"storm begins", all(stuck, storm), map[string]string{v1alpha1.AnnotationStormEnded: stormNotEnded}, 0},
		{"storm goes on", all(stuck, storm, annotated(v1alpha1.AnnotationStormEnded, stormNotEnded)), nil, 0},
		{"storm ends", all(stuck, annotated(v1alpha1.AnnotationStormEnded, stormNotEnded)), map[string]string{v1alpha1.AnnotationStormEnded: stamp}, 5 * time.Minute},
		{"storm has ended", all(stuck, annotated(v1alpha1.AnnotationStormEnded, "2030-01-02T11:58:00Z")), nil, 3 * time.Minute},
		{"no storm", all(stuck, downFor(time.Minute)), nil, 4 * time.Minute},
		{"storm, hands-off", all(stuck, storm, handsOff), nil, 0},
		{"storm on the control plane", all(stuck, isMaster, neighbours("a", 3, 0)), nil, 0},
		{"storm, and the skip is due", all(stuck, storm, cloudSays(cloud.Exists), stoppedInCloud), nil, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v := newScene(tc.change).machineVerdict()
			if !maps.Equal(v.Annotations, tc.want) {
				t.Errorf("annotations are %v, want %v", v.Annotations, tc.want)
			}
			if tc.revisit != 0 && !v.Revisit.Equal(now.Add(tc.revisit)) {
				t.Errorf("revisited at %s, want in %s", v.Revisit, tc.revisit)
			}
		})
	}
}

func TestTheCloudIsAskedOnlyInTrouble(t *testing.T) {
	booting := all(neverJoins, func(s *scene) { s.machine.Created = now })
	for _, tc := range []struct {
		name   string
		change change
		want   time.Time
	}{
		{"unreachable", downFor(0), now},
		{"missing", noNode, now},
		{"Failed", missingFor(0), now},
		{"ERROR", inError, now},
		{"stuck drain", stuck, now},
		{"booting", booting, now.Add(bootGrace)},
		{"no instance yet", all(booting, func(s *scene) { s.machine.ProviderID = "" }), time.Time{}},
		{"orderly drain", deletingFor(time.Minute), time.Time{}},
		{"orderly deletion", all(stuck, func(s *scene) { s.machine.DrainedSince = now }), time.Time{}},
	} {
		var from time.Time
		if needs := GatherMachine(newScene(tc.change).fleet, "m").Needs(); needs.Cloud.Ref.ProviderID != "" {
			from = when.Latest(now, needs.CloudFrom)
		}
		if !from.Equal(tc.want) {
			t.Errorf("%s: asked from %s, want %s", tc.name, from, tc.want)
		}
	}
}

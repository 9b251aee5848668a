package history

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

// recordsOf takes a YAML list of entries' specs and one of Repairs. In both, @12:00:00 is that time on the day of noon.
func recordsOf(t *testing.T, entries, repairs string) (r Records) {
	t.Helper()
	dated := func(document string) []byte {
		return []byte(timeOfDay.ReplaceAllString(document, `"2026-05-04T$1.000000Z"`))
	}
	var specs []v1alpha1.HistoryEntrySpec
	var stored []v1alpha1.Repair
	if err := errors.Join(yaml.UnmarshalStrict(dated(entries), &specs), yaml.UnmarshalStrict(dated(repairs), &stored)); err != nil {
		t.Fatal(err)
	}
	for _, spec := range specs {
		spec.Kind, spec.Last, spec.Times, spec.ObjectCount = cmp.Or(spec.Kind, fleet.KindMachine), spec.Began, 1, int32(len(spec.Objects))
		r.Entries = append(r.Entries, v1alpha1.HistoryEntry{Spec: spec})
	}
	for i := range stored {
		r.Repairs = append(r.Repairs, fleet.NewRepair(&stored[i]))
	}
	return r
}

var timeOfDay = regexp.MustCompile(`@(\d\d:\d\d:\d\d)`)

// repairOf is one item of such a list. The Machine's Node has n- before its name.
func repairOf(at, action, machine, outcome, more string) string {
	return fmt.Sprintf("\n- {metadata: {creationTimestamp: @%s}, status: {outcome: %s}, spec: {action: %s, reason: Why, "+
		"machine: {name: %s}, node: {name: n-%[4]s}, pool: {name: %s}, %s}}", at, outcome, action, machine, poolOf(machine), more)
}

// aNight has three faults that overlap: one that a person approves, one that passes, and one that is not over.
func aNight(t *testing.T) Records {
	return recordsOf(t, `
- {type: Silence, reason: Deleted, began: @01:00:00, ended: @01:12:00, pools: [vms], objects: [{name: vms-a, node: n-vms-a}], workloads: [
    {kind: VirtualMachineInstance, namespace: prod, name: erp, pod: erp-1, result: Running, ended: @01:17:45, successor: erp-2, node: n-vms-b}]}
- {type: Intervention, reason: approved, user: eve, approval: an older one, began: @00:30:00, objects: [{name: vms-a}]}
- {type: Intervention, reason: approved, user: ann, approval: it is dead, began: @01:11:00, objects: [{name: vms-a}]}
- {type: Observed, action: SkipDrain, reason: Why, began: @01:06:00, pools: [vms], objects: [{name: vms-a, node: n-vms-a}]}
- {type: Silence, reason: Returned, began: @01:02:00, ended: @01:09:04, pools: [db], objects: [{name: db-a, node: n-db-a}], workloads: [
    {kind: StatefulSet, namespace: prod, name: pg, pod: pg-0, result: Running, ended: @01:09:10, successor: pg-0, node: n-db-a},
    {kind: StatefulSet, namespace: prod, name: pg, pod: pg-1, result: Running, ended: @01:09:20, successor: pg-1, node: n-db-a}]}
- {type: Silence, began: @01:04:00, pools: [web], objects: [{name: web-a, node: n-web-a}], workloads: [
    {kind: Deployment, namespace: shop, name: cart, pod: cart-x}]}
- {type: Intervention, reason: tainted, user: bob, kind: Node, began: @01:20:00, objects: [{name: n-web-a}]}
- {type: OutOfService, kind: Node, began: @01:20:01, pools: [web], objects: [{name: n-web-a}]}
- {type: Pause, kind: MachineHealthCheck, began: @01:21:00, ended: @01:22:00, objects: [{name: web}]}
- {type: Intervention, reason: policy-changed, message: UPDATE, user: bob, kind: GuardPolicy, began: @01:30:00, objects: [{name: cluster}],
   details: ["spec.repair.mode: Observe -> Act"]}
- {type: Policy, reason: Changed, user: kubectl-edit, kind: GuardPolicy, began: @01:30:00, objects: [{name: cluster}],
   details: ["spec.repair.mode: Observe -> Act"]}`,
		repairOf("01:08:00", "SkipDrain", "db-a", "Observed", "")+
			repairOf("01:10:00", "Fence", "web-a", "Observed", "")+
			repairOf("01:11:00", "SkipDrain", "vms-a", "Executed", "approval: it is dead"))
}

func TestTheTimelineOfANight(t *testing.T) {
	expectText(t, aNight(t).Timeline(noon.Add(-11*time.Hour), ""), `
History since 01:00:00Z:
01:00:00Z silent Machine vms-a of pool vms: Node's last sign of life; deleted by 01:12:00
stranded: VirtualMachineInstance prod/erp
01:02:00Z silent Machine db-a of pool db: Node's last sign of life
stranded: StatefulSet prod/pg
01:04:00Z silent Machine web-a of pool web: Node's last sign of life; not back
stranded, and still down: Deployment shop/cart
01:06:00Z action SkipDrain (Why) on Machine vms-a of pool vms: Observed
01:08:00Z action SkipDrain (Why) on Machine db-a of pool db: Observed
01:09:04Z returned Machine db-a of pool db: Node back after 7m4s
01:09:10Z running 2 stranded pods run again, the slowest after 7m20s; the last at 01:09:20
StatefulSet prod/pg: after 7m20s; pod pg-1 was on Node n-db-a, and pg-1 is Ready on n-db-a
StatefulSet prod/pg: after 7m10s; pod pg-0 was on Node n-db-a, and pg-0 is Ready on n-db-a
01:10:00Z action Fence (Why) on Machine web-a of pool web: Observed
01:11:00Z person ann approved an action on Machine vms-a
reason: "it is dead"
01:11:00Z action SkipDrain (Why) on Machine vms-a of pool vms: Executed
approved: "it is dead", by ann
01:17:45Z running VirtualMachineInstance prod/erp runs again after 17m45s
pod erp-1 was on Node n-vms-a, and erp-2 is Ready on n-vms-b
01:20:01Z taint out-of-service on Node n-web-a, not set by machineguard; not ended
by bob
01:21:00Z pause MachineHealthCheck web is paused; ended at 01:22:00, after 1m
01:30:00Z policy GuardPolicy changed by bob, written with kubectl-edit
spec.repair.mode: Observe -> Act`)
}

func TestTheSummaryOfANight(t *testing.T) {
	expectText(t, aNight(t).Timeline(time.Time{}, "").Summary(noon.Add(-10*time.Hour)), `
Summary: 0 faults, 0 storms, 3 workloads stranded.

WORKLOAD DOWN FOR TIMES FIRST NODES
Deployment shop/cart 56m, STILL DOWN 1 01:04:00Z n-web-a
VirtualMachineInstance prod/erp 17m45s 1 01:00:00Z n-vms-a
StatefulSet prod/pg 7m20s 1 01:02:00Z n-db-a

Silent Nodes: 1 returned after 7m4s; 1 deleted; 1 still away.

ACTION OUTCOME TIMES ON
Fence Observed 1 web-a
SkipDrain Executed 1 vms-a
SkipDrain Observed 2 db-a, vms-a

ONLY OBSERVED ON AT WHAT HAPPENED NEXT
SkipDrain (Why) Machine db-a 01:08:00Z ITS NODE RETURNED 1m4s later
Fence (Why) Machine web-a 01:10:00Z it is still down
SkipDrain (Why) Machine vms-a 01:06:00Z machineguard did it 5m later

USER STEPPED IN TIMES ON
(unknown) paused 1 web
ann approved 1 vms-a
bob policy-changed 1 cluster
bob tainted 1 n-web-a
eve approved 1 vms-a`)
}

func TestNarrowingToAWorkloadOrAUser(t *testing.T) {
	const (
		erp = "Silence Action Intervention Action Running"
		pg  = "Silence Action Returned Running Running"
	)
	for name, want := range map[string]string{
		"erp": erp, "prod/erp": erp, "erp-2": erp, "prod/pg": pg, "pg-0": "Silence Action Returned Running", "shop/pg": "",
		"cart": "Silence Action Intervention OutOfService",
		"ann":  "Intervention Action", "bob": "Intervention OutOfService Policy Intervention",
	} {
		var got []string
		for _, e := range aNight(t).Timeline(time.Time{}, name).Events {
			got = append(got, string(e.Type))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestAWorkloadThatWasStillDownCountsInThePeriod(t *testing.T) {
	got := aNight(t).Timeline(noon.Add(-11*time.Hour+15*time.Minute), "").Summary(noon).Workloads
	if len(got) != 2 || got[0].Name != "cart" || got[1].Name != "erp" {
		t.Errorf("got %+v", got)
	}
}

func TestWhatFollowedAnObservedAction(t *testing.T) {
	silence := func(rest string) string {
		return "\n- {type: Silence, objects: [{name: web-a, node: n-web-a}], " + rest + "}"
	}
	for name, tc := range map[string]struct {
		entries, repairs string
		want             Sequel
	}{
		"nothing":             {"", "", NotRecorded},
		"an earlier silence":  {silence("reason: Returned, began: @01:00:00, ended: @01:10:00"), "", NotRecorded},
		"a later silence":     {silence("reason: Returned, began: @03:00:00, ended: @03:10:00"), "", NotRecorded},
		"its Node went":       {silence("reason: Deleted, began: @01:00:00, ended: @02:10:00"), "", Deleted},
		"a person deleted it": {"\n- {type: Deletion, began: @02:05:00, objects: [{name: web-a}]}", "", Deleted},
		"it never joined":     {"\n- {type: Fault, began: @01:00:00, objects: [{name: web-a, troubled: true}]}", "", StillDown},
		"its Node returned, and a later fault was repaired": {
			silence("reason: Returned, began: @01:00:00, ended: @02:01:00"), repairOf("05:00:00", "DeleteMachine", "web-a", "Executed", ""), NodeReturned,
		},
		"it was done, and its Node returned": {
			silence("reason: Returned, began: @01:00:00, ended: @02:10:00"), repairOf("02:05:00", "DeleteMachine", "web-a", "Executed", ""), Done,
		},
	} {
		records := recordsOf(t, tc.entries, repairOf("02:00:00", "DeleteMachine", "web-a", "Observed", "")+tc.repairs)
		if got := records.Timeline(time.Time{}, "").Summary(noon).Observed; len(got) != 1 || got[0].Next != tc.want {
			t.Errorf("%s: got %+v, want %s", name, got, tc.want)
		}
	}
}

func TestTheSummaryKeepsWordsAsText(t *testing.T) {
	records := recordsOf(t, `[{type: Intervention, reason: paused, user: "a\tb\n\e[2J", began: @01:00:00, objects: [{name: x}]}]`, "")
	if got := records.Timeline(time.Time{}, "").Summary(noon).Text(); !strings.Contains(got, `a\tb\n\x1b[2J  paused`) {
		t.Errorf("got %q", got)
	}
}

func TestALineStaysInItsIncidentAndBehindItsCause(t *testing.T) {
	deletion := func(at, machine string) string {
		return repairOf(at, "DeleteMachine", machine, "Executed", "evidence: [evidence of "+machine+"]")
	}
	records := recordsOf(t, `
- {type: Fault, message: Failed, began: @01:00:00, pools: [gpu], objects: [{name: gpu-a}]}
- {type: Fault, message: Failed, began: @01:00:10, pools: [east], objects: [{name: east-a}, {name: east-b}, {name: east-c}]}
- {type: Fault, message: Failed, began: @01:00:12, pools: [edge], objects: [{name: edge-a}]}
- {type: Storm, zone: e, message: it had 4, began: @01:00:30, pools: [east, edge], objects: [{name: east-b}, {name: edge-a}]}`,
		deletion("01:00:20", "gpu-a")+deletion("01:00:25", "east-a")+deletion("01:00:35", "east-b")+deletion("01:00:40", "edge-a")+
			deletion("01:01:36", "east-c"))
	expectText(t, records.Timeline(time.Time{}, ""), `
01:00:00Z fault Machine gpu-a of pool gpu: Failed; not whole yet
01:00:10Z fault 4 Machines (east-a and 3 more) of pools east, edge: Failed; not whole yet
01:00:20Z action DeleteMachine (Why) on Machine gpu-a of pool gpu: Executed
evidence of gpu-a
01:00:25Z action DeleteMachine (Why) on Machine east-a of pool east: Executed
evidence of east-a
01:00:30Z storm zone e lost Machines east-b, edge-a of pools east, edge; it had 4; not ended
01:00:35Z action DeleteMachine (Why) on Machines east-b, edge-a of pools east, edge: Executed; the last at 01:00:40
east-b: evidence of east-b
01:01:36Z action DeleteMachine (Why) on Machine east-c of pool east: Executed
evidence of east-c`)
}

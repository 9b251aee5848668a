package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/test/sandbox"
)

// The storage limits, as docs/history.md, docs/repair.md and docs/audit.md give them.
const (
	keptFor            = 30 * 24 * time.Hour
	entriesOfAType     = 500
	entriesOfAdmission = 200
	namesInAnEntry     = 50
	workloadsInAll     = 10_000
	repairsKept        = 1000
	namesInARepair     = 250
	rejectionsKept     = 200

	historyRuns = 3
)

var (
	leadersTypes = []v1alpha1.EntryType{
		v1alpha1.EntryFault, v1alpha1.EntrySilence, v1alpha1.EntryHold, v1alpha1.EntryStorm, v1alpha1.EntryDeletion,
		v1alpha1.EntryReplacement, v1alpha1.EntryRegistration, v1alpha1.EntryObserved, v1alpha1.EntryPolicy, v1alpha1.EntryPause,
		v1alpha1.EntryOutOfService,
	}
	admissionsTypes = []v1alpha1.EntryType{v1alpha1.EntryAdmission, v1alpha1.EntryIntervention}
)

// benchHistory times the command on made-up records, as many and as full as a cluster keeps.
func benchHistory(ctx context.Context) (err error) {
	c, err := sandbox.Start(ctx, sandbox.Options{NoControllers: true})
	if err != nil {
		return err
	}
	defer func() { err = c.Finish(ctx, err) }()
	if err := c.InstallWithoutWebhooks(ctx); err != nil {
		return err
	}
	records := past{time.Now().Add(-keptFor)}.records()
	progress("storing %d records", len(records))
	if err := each(ctx, 0, len(records), func(ctx context.Context, i int) error { return c.Client.Create(ctx, records[i]) }); err != nil {
		return err
	}
	// This run also builds the binary, and shows that the timed ones have the work to do.
	result := c.Machineguard(ctx, "", "history", "--summary", "--since", "31d", "-o", "json")
	var summary history.Summary
	if err := errors.Join(result.Err(), json.Unmarshal([]byte(result.Stdout), &summary)); err != nil {
		return err
	}
	if len(summary.Workloads) != workloadsInAll || len(summary.Observed) != entriesOfAType+repairsKept/4 || len(summary.Notes) > 0 {
		return fmt.Errorf("the summary has %d workloads, %d observed actions and the notes %q",
			len(summary.Workloads), len(summary.Observed), summary.Notes)
	}
	t := newTable("history, on 30 days at the storage limits", "Command", "Records", "Median", "Slowest", "Lines")
	defer t.print()
	for _, command := range []string{"history --summary", "history", "history team-7/database-7-3"} {
		var runs samples
		for range historyRuns {
			start := time.Now()
			if result = c.Machineguard(ctx, "", strings.Fields(command)...); result.Err() != nil {
				return result.Err()
			}
			runs = append(runs, time.Since(start))
		}
		t.add("`"+command+"`", strconv.Itoa(len(records)), seconds(runs.quantile(0.5)), seconds(runs.quantile(1)),
			strconv.Itoa(strings.Count(result.Stdout, "\n")))
	}
	return nil
}

// past makes up a month of incidents, evenly spread over 20 pools. Records of one number are about the same incident.
type past struct{ began time.Time }

func (p past) at(incident int, after time.Duration) metav1.Time {
	return metav1.NewTime(p.began.Add(time.Duration(incident)*keptFor/entriesOfAType + after))
}

func pastPool(incident int) string { return fmt.Sprint("production-east-worker-", incident%20) }

func pastMachine(incident, i int) string {
	return fmt.Sprintf("%s-%03d%02d", pastPool(incident), incident, i)
}

func pastMeta(kind string, i int) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: fmt.Sprint(strings.ToLower(kind), "-", i)}
}

func filler(bytes int) string { return strings.Repeat("x", bytes) }

func (p past) records() (all []client.Object) {
	for i := range entriesOfAType {
		for _, t := range leadersTypes {
			all = append(all, p.entry(t, i))
		}
	}
	for i := range entriesOfAdmission {
		for _, t := range admissionsTypes {
			all = append(all, p.entry(t, i))
		}
	}
	for i := range repairsKept {
		all = append(all, p.repair(i))
	}
	for i := range rejectionsKept {
		all = append(all, p.rejection(i))
	}
	return all
}

func (p past) entry(t v1alpha1.EntryType, i int) *v1alpha1.HistoryEntry {
	began, ended := p.at(i, 0), p.at(i, 20*time.Minute)
	spec := v1alpha1.HistoryEntrySpec{Type: t, Kind: "Machine", Pools: []string{pastPool(i)}, Began: began, Last: began, Times: 1}
	names, providerError := 1, ""
	switch t {
	case v1alpha1.EntryFault:
		names, providerError, spec.Ended = namesInAnEntry, filler(512), &ended
	case v1alpha1.EntryDeletion:
		names, providerError = namesInAnEntry, filler(512)
	case v1alpha1.EntryHold, v1alpha1.EntryStorm:
		names, spec.Message, spec.Ended = namesInAnEntry, filler(1024), &ended
	case v1alpha1.EntryReplacement:
		names = namesInAnEntry
	case v1alpha1.EntrySilence:
		spec.Reason, spec.Ended, spec.Workloads = v1alpha1.SilenceReturned, &ended, p.workloads(i)
	case v1alpha1.EntryPause, v1alpha1.EntryOutOfService:
		spec.Ended = &ended
	case v1alpha1.EntryObserved:
		spec.Action, spec.Message = v1alpha1.ActionSkipDrain, filler(1024)
	case v1alpha1.EntryIntervention:
		spec.Reason, spec.User, spec.Approval = v1alpha1.InterventionApproved, fmt.Sprint("user-", i%10), filler(1024)
	case v1alpha1.EntryPolicy, v1alpha1.EntryAdmission:
		spec.Settings = map[string]string{}
		for field := range 30 {
			spec.Details, spec.Settings[fmt.Sprint("spec.field", field)] = append(spec.Details, filler(100)), filler(50)
		}
	}
	for n := range names {
		spec.Objects = append(spec.Objects, v1alpha1.EntryObject{Name: pastMachine(i, n), Node: pastMachine(i, n), ProviderError: providerError})
	}
	spec.ObjectCount = int32(names)
	return &v1alpha1.HistoryEntry{ObjectMeta: pastMeta(string(t), i), Spec: spec}
}

func (p past) workloads(incident int) (all []v1alpha1.EntryWorkload) {
	for i := range workloadsInAll / entriesOfAType {
		name := fmt.Sprint("database-", incident, "-", i)
		all = append(all, v1alpha1.EntryWorkload{
			Kind: "StatefulSet", Namespace: fmt.Sprint("team-", incident%50), Name: name, Pod: name + "-0", Successor: name + "-0",
			Result: v1alpha1.WorkloadRunning, Ended: new(p.at(incident, time.Duration(1+i)*30*time.Second)), Node: pastMachine(incident, 99),
		})
	}
	return all
}

// repair makes every other one a release of a full Node, and a quarter of them Observed.
func (p past) repair(i int) *v1alpha1.Repair {
	incident := i * entriesOfAType / repairsKept
	machine := v1alpha1.Reference{Name: pastMachine(incident, 0)}
	r := &v1alpha1.Repair{ObjectMeta: pastMeta("repair", i), Spec: v1alpha1.RepairSpec{
		Action: v1alpha1.ActionDeleteMachine, Reason: "InstanceDeleted", Evidence: []string{filler(200), filler(200), filler(200)},
		Machine: machine, Node: machine, Pool: v1alpha1.Reference{Name: pastPool(incident)},
		ProviderError: filler(2048), TroubleSince: new(p.at(incident, 0)),
	}}
	r.Status = v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted, ExecutedAt: &metav1.MicroTime{Time: p.at(incident, time.Minute).Time}}
	if i%4 == 0 {
		r.Status.Outcome = v1alpha1.OutcomeObserved
	}
	if i%2 == 1 {
		r.Spec.Action = v1alpha1.ActionReleaseWorkload
		for n := range namesInARepair {
			pod := fmt.Sprint("team-", incident%50, "/database-", incident, "-", n, "-0")
			r.Spec.Pods, r.Spec.Volumes = append(r.Spec.Pods, pod), append(r.Spec.Volumes, pod+"-data")
		}
	}
	return r
}

func (p past) rejection(i int) *v1alpha1.Rejection {
	r := &v1alpha1.Rejection{ObjectMeta: pastMeta("rejection", i), Spec: v1alpha1.RejectionSpec{
		Kind: "MachineHealthCheck", Name: fmt.Sprint("check-", i), Operation: "CREATE", User: "gitops", Rules: "hasty-timeout",
		SubmittedSpec: filler(4 << 10),
	}}
	r.Status = v1alpha1.RejectionStatus{Count: 100, FirstSeen: p.at(i, 0), LastSeen: p.at(i, time.Hour)}
	for range 10 {
		r.Spec.Findings = append(r.Spec.Findings, v1alpha1.Finding{Rule: r.Spec.Rules, Action: v1alpha1.RuleDeny, Message: filler(200)})
	}
	return r
}

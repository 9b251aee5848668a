package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// letThrough are the verdicts that get a HistoryEntry.
var letThrough = []policies.Outcome{policies.Fixed, policies.WouldDeny, policies.Exempt, policies.Waived}

func newAdmissions(c client.Client, namespace string, log logr.Logger) *counter[*v1alpha1.HistoryEntry] {
	return newCounter(c, namespace, log, countedKind[*v1alpha1.HistoryEntry]{
		name: "HistoryEntry", failures: metrics.HistoryFailures, from: newAdmission, merge: mergeAdmissions,
		labels:   client.MatchingLabels{v1alpha1.LabelType: string(v1alpha1.EntryAdmission)},
		newItem:  func() *v1alpha1.HistoryEntry { return &v1alpha1.HistoryEntry{} },
		newList:  func() client.ObjectList { return &v1alpha1.HistoryEntryList{} },
		lastSeen: func(e *v1alpha1.HistoryEntry) time.Time { return e.Spec.Last.Time },
	})
}

// newAdmission makes the entry of one request that was let through. Its name is the same for every repeat, on every replica.
func newAdmission(r *Record, namespace string) *v1alpha1.HistoryEntry {
	at := metav1.NewTime(r.Time)
	spec := v1alpha1.HistoryEntrySpec{
		Type: v1alpha1.EntryAdmission, Reason: string(r.Verdict), User: r.printableUser(), Message: r.Operation + ", " + r.Rules(),
		Kind: r.Object.Kind, Objects: []v1alpha1.EntryObject{{Name: cmp.Or(r.Object.Name, r.Object.GenerateName)}}, ObjectCount: 1,
		Began: at, Last: at, Times: 1,
	}
	if r.WaiveReason != "" {
		spec.Details = []string{"reason for the waiver: " + r.WaiveReason}
	}
	for _, f := range r.Findings {
		if slices.Contains(letThrough, f.Outcome) && len(spec.Details) < rejectionFindings {
			spec.Details = append(spec.Details, text.Clip(f.String(), 1024))
		}
	}
	sum := sha256.Sum256(fmt.Appendf(r.identity(), " %q %q", r.Verdict, r.WaiveReason))
	return &v1alpha1.HistoryEntry{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: fmt.Sprintf("%s-%s-%.6x", r.Verdict, stem(r.steadyName()), sum),
		Labels: map[string]string{v1alpha1.LabelType: string(spec.Type)},
	}}
}

func mergeAdmissions(into, more *v1alpha1.HistoryEntry) {
	into.Spec.Times += more.Spec.Times
	if more.Spec.Began.Before(&into.Spec.Began) {
		into.Spec.Began = more.Spec.Began
	}
	if !more.Spec.Last.Before(&into.Spec.Last) {
		into.Spec.Last, into.Spec.Details = more.Spec.Last, more.Spec.Details
	}
}

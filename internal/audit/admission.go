package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// repeatsWithin is the span whose like interventions share an entry. The same one on another night is no repeat.
const repeatsWithin = 10 * time.Minute

// letThrough are the verdicts that get a HistoryEntry.
var letThrough = []policies.Outcome{policies.Fixed, policies.WouldDeny, policies.Exempt, policies.Waived}

func newAdmissions(c client.Client, namespace string, log logr.Logger) *counter[*v1alpha1.HistoryEntry] {
	// It is made of constants, so it is valid.
	own, _ := labels.Parse(fmt.Sprintf("%s in (%s, %s)", v1alpha1.LabelType, v1alpha1.EntryAdmission, v1alpha1.EntryIntervention))
	return newCounter(c, namespace, log, countedKind[*v1alpha1.HistoryEntry]{
		name: "HistoryEntry", failures: metrics.HistoryFailures, from: newAdmission, merge: mergeAdmissions,
		own:      []client.ListOption{client.MatchingLabelsSelector{Selector: own}},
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
	identity := fmt.Appendf(r.identity(), " %q %q", r.Verdict, r.WaiveReason)
	if r.Intervention {
		spec.Type, spec.Message, spec.Approval, spec.Details = v1alpha1.EntryIntervention, r.Operation, r.Approval, r.Changes
		identity = fmt.Appendf(identity, " %q %q %d", r.Approval, r.Changes, r.Time.Truncate(repeatsWithin).Unix())
	}
	sum := sha256.Sum256(identity)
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

package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

const (
	rejectionSpecBytes = 4 << 10
	rejectionFindings  = 10
)

func newRejections(c client.Client, namespace string, log logr.Logger) *counter[*v1alpha1.Rejection] {
	return newCounter(c, namespace, log, countedKind[*v1alpha1.Rejection]{
		name: "Rejection", failures: rejectionFailures, from: newRejection, merge: mergeRejections,
		newItem:  func() *v1alpha1.Rejection { return &v1alpha1.Rejection{} },
		newList:  func() client.ObjectList { return &v1alpha1.RejectionList{} },
		lastSeen: func(r *v1alpha1.Rejection) time.Time { return r.Status.LastSeen.Time },
	})
}

// newRejection makes the Rejection of one denial. Its name is the same for every repeat, on every replica.
func newRejection(r *Record, namespace string) *v1alpha1.Rejection {
	spec := v1alpha1.RejectionSpec{
		Kind: r.Object.Kind, Name: r.Object.Name, Operation: r.Operation, Rules: r.Rules(),
		User:          r.printableUser(),
		SubmittedSpec: text.Clip(string(r.Spec), rejectionSpecBytes),
	}
	for _, f := range r.Findings {
		if f.Outcome == policies.Denied && len(spec.Findings) < rejectionFindings {
			spec.Findings = append(spec.Findings, f.Finding)
		}
	}
	sum := sha256.Sum256(r.identity())
	at := metav1.NewTime(r.Time)
	return &v1alpha1.Rejection{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("%s-%.6x", stem(r.steadyName()), sum)},
		Spec:       spec,
		Status:     v1alpha1.RejectionStatus{Count: 1, FirstSeen: at, LastSeen: at, LastRequestUID: r.RequestUID},
	}
}

// identity is the same for the repeats of a request.
func (r *Record) identity() []byte {
	return fmt.Appendf(nil, "%q %q %q %q %q %s", r.Object.Kind, r.steadyName(), r.Operation, r.User, r.Rules(), r.Spec)
}

// steadyName prefers generateName, with which each retry arrives under a new name.
func (r *Record) steadyName() string {
	if r.Operation == "CREATE" {
		return cmp.Or(r.Object.GenerateName, r.Object.Name)
	}
	return r.Object.Name
}

// printableUser is for a column that "oc get" prints as it is.
func (r *Record) printableUser() string { return text.Clip(text.Plain(r.User), 256) }

// stem makes the start of a valid name out of any text.
func stem(name string) string {
	safe := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, name)
	return cmp.Or(strings.Trim(safe[:min(len(safe), 50)], "-"), "unnamed")
}

// mergeRejections adds the repeats that more counts to into. The later of the two supplies the findings.
func mergeRejections(into, more *v1alpha1.Rejection) {
	into.Status.Count += more.Status.Count
	if more.Status.FirstSeen.Before(&into.Status.FirstSeen) {
		into.Status.FirstSeen = more.Status.FirstSeen
	}
	if !more.Status.LastSeen.Before(&into.Status.LastSeen) {
		into.Spec, into.Status.LastSeen, into.Status.LastRequestUID = more.Spec, more.Status.LastSeen, more.Status.LastRequestUID
	}
}

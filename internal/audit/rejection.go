package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

const (
	rejectionSpecBytes = 4 << 10
	rejectionFindings  = 10
)

// newRejection makes the Rejection of one denial. Its name is the same for every repeat, on every replica.
func newRejection(r *Record, namespace string) *v1alpha1.Rejection {
	// With generateName, each retry arrives under a new name.
	name := r.Object.Name
	if r.Operation == "CREATE" {
		name = cmp.Or(r.Object.GenerateName, name)
	}
	spec := v1alpha1.RejectionSpec{
		Kind: r.Object.Kind, Name: r.Object.Name, Operation: r.Operation, Rules: r.Rules(),
		// "oc get" prints this column as it is.
		User:          text.Clip(text.Plain(r.User), 256),
		SubmittedSpec: text.Clip(string(r.Spec), rejectionSpecBytes),
	}
	for _, f := range r.Findings {
		if f.Outcome == policies.Denied && len(spec.Findings) < rejectionFindings {
			spec.Findings = append(spec.Findings, f.Finding)
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %s", spec.Kind, name, spec.Operation, r.User, spec.Rules, r.Spec))
	at := metav1.NewTime(r.Time)
	return &v1alpha1.Rejection{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("%s-%.6x", stem(name), sum)},
		Spec:       spec,
		Status:     v1alpha1.RejectionStatus{Count: 1, FirstSeen: at, LastSeen: at, LastRequestUID: r.RequestUID},
	}
}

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

// merge adds the repeats that more counts to into. The later of the two supplies the findings.
func merge(into, more *v1alpha1.Rejection) {
	into.Status.Count += more.Status.Count
	if more.Status.FirstSeen.Before(&into.Status.FirstSeen) {
		into.Status.FirstSeen = more.Status.FirstSeen
	}
	if !more.Status.LastSeen.Before(&into.Status.LastSeen) {
		into.Spec, into.Status.LastSeen, into.Status.LastRequestUID = more.Spec, more.Status.LastSeen, more.Status.LastRequestUID
	}
}

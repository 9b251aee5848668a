package status

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/machineguard/machineguard/internal/text"
)

// approvedWithin is ample for machine-approver.
const approvedWithin = 5 * time.Minute

// request is a kubelet's CertificateSigningRequest.
type request struct {
	name, user string
	// node is the name that it asks under. It is empty if that cannot be read, as in a must-gather that was cleaned.
	node    string
	created time.Time
	// serving is true for the certificate that the kubelet serves with, and false for the one that it logs in with.
	serving bool
}

// kubeletRequest reads the subject, because a kubelet that has yet to join asks as the bootstrapper.
func kubeletRequest(csr *certificatesv1.CertificateSigningRequest) (r request, ofKubelet bool) {
	r = request{name: csr.Name, user: csr.Spec.Username, created: csr.CreationTimestamp.Time}
	r.serving = csr.Spec.SignerName == certificatesv1.KubeletServingSignerName
	subject := r.user
	if block, _ := pem.Decode(csr.Spec.Request); block != nil {
		if parsed, err := x509.ParseCertificateRequest(block.Bytes); err == nil {
			subject = parsed.Subject.CommonName
		}
	}
	if node, named := strings.CutPrefix(subject, "system:node:"); named {
		r.node = node
	}
	return r, r.node != "" || csr.Spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName
}

// readRequests keeps the pending ones, newest first. A kubelet asks anew every 15 minutes, and no longer needs the
// requests from before the one that was approved.
func (s *Snapshot) readRequests(ctx context.Context) {
	type purpose struct {
		node    string
		serving bool
	}
	var pending []request
	approved := map[purpose]time.Time{}
	eachPage(ctx, s, kindRequest, func(page *certificatesv1.CertificateSigningRequestList) {
		for i := range page.Items {
			conditions := page.Items[i].Status.Conditions
			r, ofKubelet := kubeletRequest(&page.Items[i])
			switch p := (purpose{r.node, r.serving}); {
			case !ofKubelet:
			case len(conditions) == 0:
				pending = append(pending, r)
			case conditions[0].Type == certificatesv1.CertificateApproved && r.node != "" && r.created.After(approved[p]):
				approved[p] = r.created
			}
		}
	})
	slices.SortStableFunc(pending, newestFirst)
	s.requests = map[string][]request{}
	for _, r := range pending {
		if !r.created.Before(approved[purpose{r.node, r.serving}]) {
			s.requests[r.node] = append(s.requests[r.node], r)
		}
	}
	s.unmatched = s.unmatchedRequests()
}

func newestFirst(a, b request) int { return b.created.Compare(a.created) }

// unmatchedRequests are those to join under a name that no Node or Machine has, newest first.
func (s *Snapshot) unmatchedRequests() (found []request) {
	left := maps.Clone(s.requests)
	for m := range s.fleet.Machines.All() {
		for _, name := range append([]string{m.Name, m.NodeRef}, m.Addresses...) {
			if name != "" {
				delete(left, name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		if s.fleet.Nodes.Get(name) == nil {
			found = append(found, left[name]...)
		}
	}
	found = slices.DeleteFunc(found, func(r request) bool { return r.serving })
	slices.SortStableFunc(found, newestFirst)
	return found
}

func (s *Snapshot) pendingFor(names ...string) (found []request) {
	for _, name := range names {
		if name != "" {
			found = append(found, s.requests[name]...)
		}
	}
	return found
}

func (b *builder) overdue(requests []request) bool {
	return slices.ContainsFunc(requests, func(r request) bool { return b.time.Sub(r.created) > approvedWithin })
}

func (b *builder) sayPending(requests []request) string {
	r := requests[0]
	said := "CSR " + r.name + " from " + r.user + " has been pending " + b.since(r.created)
	if len(requests) > 1 {
		said += ", with " + text.Count(len(requests)-1, "older one")
	}
	return said
}

func (b *builder) awaitingApproval(requests []request) symptom {
	s := symptom{cause: PendingCSR}.curedBy(Remedy{
		Kind: ApproveCSR, Object: requests[0].name, Purpose: "To give the kubelet its certificate, only if the instance is yours",
		Commands: []string{command("oc", "adm", "certificate", "approve", requests[0].name)},
	})
	s = s.saying(remark{key: "csr", text: b.sayPending(requests)})
	if requests[0].serving {
		s = s.saying(fact("without a valid serving certificate, logs, exec and metrics fail on its Node"))
	}
	return s.saying(fact("why it was not approved is in: " +
		"oc -n openshift-cluster-machine-approver logs deployment/machine-approver -c machine-approver-controller"))
}

// sayUnmatched offers the requests since a time that may be from a kubelet with an unexpected host name.
func (b *builder) sayUnmatched(since time.Time) []remark {
	count := slices.IndexFunc(b.unmatched, func(r request) bool { return r.created.Before(since) })
	if count < 0 {
		count = len(b.unmatched)
	}
	if count == 0 {
		return nil
	}
	return []remark{{key: unmatchedKey, text: "its kubelet may ask under another host name, which machine-approver does not approve: " +
		b.listUnmatched(b.unmatched[:count])}}
}

const unmatchedKey = "unmatched"

// listUnmatched names the newest request under each name.
func (b *builder) listUnmatched(requests []request) string {
	var each []string
	listed := map[string]bool{}
	for _, r := range requests {
		switch {
		case r.node == "":
			each = append(each, r.name+" (for a name that cannot be read)")
		case !listed[r.node]:
			each = append(each, r.name+" (for "+text.Quote(r.node)+", which no Machine or Node has)")
		}
		listed[r.node] = true
	}
	return "CSR " + text.List(each, b.limit(3)) + " is pending"
}

// strangers reports the unmatched requests, unless a symptom has offered them already.
func (b *builder) strangers(known []symptom) []symptom {
	offered := slices.ContainsFunc(known, func(s symptom) bool {
		return slices.ContainsFunc(s.facts, func(r remark) bool { return r.key == unmatchedKey })
	})
	if offered || !b.scope.whole() || !b.overdue(b.unmatched) {
		return nil
	}
	s := symptom{cause: PendingCSR, object: "CSR " + b.unmatched[0].name, command: "oc get csr"}
	return []symptom{s.saying(fact(b.listUnmatched(b.unmatched)))}
}

package status

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/fleet"
)

const (
	readsAtOnce = 16
	pageSize    = 500
	// stockControllers is the Deployment of the provider and of the MachineSet, nodelink and health check controllers.
	stockControllers = "machine-api-controllers"
)

// readDetails reads what explains the troubles. Only pods and attachments are read without one, since a deleted Node
// leaves no other trace.
func (s *Snapshot) readDetails(ctx context.Context) {
	var troubled, draining bool
	nodes := map[string]bool{}
	for _, m := range s.machinesInScope() {
		if !assess.Serves(s.fleet, m) || m.Failed() {
			troubled, draining, nodes[s.nodeName(m)] = true, draining || m.Deleting(), true
		}
	}
	for n := range s.fleet.Nodes.All() {
		if n.Ready().Status != corev1.ConditionTrue && (s.scope.has("", "", n.Name) || s.fleet.MachineOf(n) == nil) {
			troubled, nodes[n.Name] = true, true
		}
	}
	if troubled || slices.ContainsFunc(s.fleet.Sets.Sorted(), func(set *fleet.MachineSet) bool { return s.lacking(set) > 0 }) {
		s.readEvents(ctx)
		s.readRequests(ctx)
	}
	if draining {
		eachPage(ctx, s, kindBudget, func(page *policyv1.PodDisruptionBudgetList) { s.budgets = append(s.budgets, page.Items...) })
	}
	s.attachments = map[string][]storagev1.VolumeAttachment{}
	eachPage(ctx, s, kindAttachment, func(page *storagev1.VolumeAttachmentList) {
		for _, a := range page.Items {
			if node := a.Spec.NodeName; nodes[node] || s.nodeGone(node) {
				nodes[node], s.attachments[node] = true, append(s.attachments[node], a)
			}
		}
	})
	nodes[s.scope.node] = true
	delete(nodes, "")
	s.readPods(ctx, nodes)

	var d appsv1.Deployment
	err := s.source.Reader.Get(ctx, client.ObjectKey{Namespace: s.source.Namespace, Name: stockControllers}, &d)
	s.gaps.note("Deployment", client.IgnoreNotFound(err))
	s.controllersDown = err == nil && d.Status.ReadyReplicas == 0
}

// nodeName is that of the Machine's Node, even one that is gone. It is empty if another instance has taken the name.
func (s *Snapshot) nodeName(m *fleet.Machine) string {
	if n := assess.LinkedNode(s.fleet, m); n != nil {
		return n.Name
	}
	if s.fleet.Nodes.Get(m.NodeRef) != nil {
		return ""
	}
	return m.NodeRef
}

func eachPage[L any, P cluster.ListOf[L]](
	ctx context.Context, s *Snapshot, kind string, take func(P), options ...client.ListOption,
) {
	s.gaps.note(kind, cluster.EachPage(ctx, s.source.Reader, take, options...))
}

// readPods takes a small cluster's pods in one page. In a large one it asks for those of each Node in trouble, which the
// API server has an index for, and for the Failed ones, as Kubernetes marks those that outlive their Node.
func (s *Snapshot) readPods(ctx context.Context, nodes map[string]bool) {
	var mu sync.Mutex
	found := map[string]corev1.Pod{}
	take := func(page *corev1.PodList) {
		mu.Lock()
		defer mu.Unlock()
		for _, pod := range page.Items {
			if node := pod.Spec.NodeName; (nodes[node] || s.nodeGone(node)) && !cluster.NotDrained(pod) {
				found[pod.Namespace+"/"+pod.Name] = pod
			}
		}
	}
	var first corev1.PodList
	s.gaps.note(kindPod, s.source.Reader.List(ctx, &first, client.Limit(pageSize)))
	take(&first)
	if first.Continue != "" {
		var reads errgroup.Group
		reads.SetLimit(readsAtOnce)
		selectors := []client.MatchingFields{{"status.phase": string(corev1.PodFailed)}}
		for node := range nodes {
			selectors = append(selectors, client.MatchingFields{"spec.nodeName": node})
		}
		for _, selector := range selectors {
			reads.Go(func() error {
				// Any version will do. For the latest, an older API server would read every pod from etcd.
				eachPage(ctx, s, kindPod, take, selector, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
				return nil
			})
		}
		_ = reads.Wait() // Each error is a gap.
	}
	s.pods = map[string][]corev1.Pod{}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		node := found[key].Spec.NodeName
		s.pods[node] = append(s.pods[node], found[key])
	}
}

func (s *Snapshot) readEvents(ctx context.Context) {
	s.events = map[string][]corev1.Event{}
	eachPage(ctx, s, kindEvent, func(page *corev1.EventList) {
		for _, e := range page.Items {
			key := e.InvolvedObject.Kind + "/" + e.InvolvedObject.Name
			s.events[key] = append(s.events[key], e)
		}
	}, client.InNamespace(s.source.Namespace))
	for _, events := range s.events {
		slices.SortStableFunc(events, func(a, b corev1.Event) int { return lastSeen(&b).Compare(lastSeen(&a)) })
	}
}

func lastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

// event returns an object's newest Event whose reason starts with one of these, or nil: OpenStack says FailedCreateServer.
// Names are reused, so the UID counts.
func (s *Snapshot) event(kind string, of fleet.Meta, reasons ...string) *corev1.Event {
	for _, e := range s.events[kind+"/"+of.Name] {
		matches := slices.ContainsFunc(reasons, func(reason string) bool { return strings.HasPrefix(e.Reason, reason) })
		// Providers report the ordinary wait for an instance as a failure.
		waits := strings.HasPrefix(e.Reason, "Failed") && strings.Contains(e.Message, "requeue in")
		if uid := e.InvolvedObject.UID; (uid == "" || uid == of.UID) && matches && !waits {
			return &e
		}
	}
	return nil
}

// readRequests keeps the kubelets' pending requests, newest first. A kubelet that has yet to join asks as the
// bootstrapper, so only the request's subject names its Node.
func (s *Snapshot) readRequests(ctx context.Context) {
	s.requests = map[string][]certificatesv1.CertificateSigningRequest{}
	eachPage(ctx, s, kindRequest, func(page *certificatesv1.CertificateSigningRequestList) {
		for _, csr := range page.Items {
			block, _ := pem.Decode(csr.Spec.Request)
			if block == nil || len(csr.Status.Conditions) > 0 {
				continue
			}
			if request, err := x509.ParseCertificateRequest(block.Bytes); err == nil {
				if node, ok := strings.CutPrefix(request.Subject.CommonName, "system:node:"); ok {
					s.requests[node] = append(s.requests[node], csr)
				}
			}
		}
	})
	for _, requests := range s.requests {
		slices.SortStableFunc(requests, func(a, b certificatesv1.CertificateSigningRequest) int {
			return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
		})
	}
}

package status

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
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

// readDetails reads what explains the troubles. Pods, attachments and CSRs are read without one, since a deleted Node
// and a kubelet that lacks a certificate leave no other trace.
func (s *Snapshot) readDetails(ctx context.Context) {
	var troubled, draining, onMetal bool
	nodes := map[string]bool{}
	for _, m := range s.machinesInScope() {
		if !assess.Serves(s.fleet, m) || m.Failed() || s.fleet.OpenFenceOf(m.Instance()) != nil {
			troubled, nodes[s.nodeName(m)] = true, true
			draining = draining || m.Deleting()
		}
		// A power cycle begins, and a BMC fails, while the Node is still Ready.
		onMetal = onMetal || s.machineWords[m.Name].host != ""
	}
	for n := range s.fleet.Nodes.All() {
		m, words := s.fleet.MachineOf(n), s.nodeWords[n.Name]
		if m != nil && !s.scope.has(m.Name, m.Set, n.Name) {
			continue
		}
		if n.Ready().Status != corev1.ConditionTrue {
			troubled, nodes[n.Name] = true, true
		} else if n.Cordoned || words.updateDrains || words.scalingDown() {
			draining, nodes[n.Name] = true, true
		}
	}
	if troubled || slices.ContainsFunc(s.fleet.Sets.Sorted(), func(set *fleet.MachineSet) bool { return s.lacking(set) > 0 }) {
		s.readEvents(ctx)
	}
	s.readRequests(ctx)
	s.readRegistrations(ctx)
	if onMetal {
		s.readHosts(ctx)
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
	s.readClaims(ctx)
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
// The Pending ones may be waiting for a lost Node's volumes.
func (s *Snapshot) readPods(ctx context.Context, nodes map[string]bool) {
	var mu sync.Mutex
	found := map[string]corev1.Pod{}
	s.pending = map[string]corev1.Pod{}
	take := func(page *corev1.PodList) {
		mu.Lock()
		defer mu.Unlock()
		for _, pod := range page.Items {
			s.notePending(pod)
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
		if len(s.claims) > 0 {
			selectors = append(selectors, client.MatchingFields{"status.phase": string(corev1.PodPending)})
		}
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

package status

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// The kinds that are read besides the fleet's.
const (
	kindPod        = "Pod"
	kindBudget     = "PodDisruptionBudget"
	kindAttachment = "VolumeAttachment"
	kindVolume     = "PersistentVolume"
	kindRequest    = "CertificateSigningRequest"
	kindEvent      = "Event"
	kindHistory    = "HistoryEntry"
	kindLease      = "Lease"
	kindState      = "ConfigMap"
)

// Gap is something that could not be read, and what the report lacks for it.
type Gap struct {
	Kind   string `json:"kind"`
	Why    string `json:"why"`
	Effect string `json:"effect,omitempty"`
	// Partial is true if some objects of the kind were read.
	Partial bool `json:"partial,omitempty"`
}

var effects = map[string]string{
	fleet.KindNode:        "nothing is said of Nodes or of what happens next",
	fleet.KindMachineSet:  "the Machines of pools get no verdict",
	fleet.KindHealthCheck: "verdicts assume that there is none",
	fleet.KindNodeCheck:   "a pool that one covers counts as uncovered",
	fleet.KindPolicy:      "verdicts assume the default settings",
	fleet.KindRepair:      "verdicts leave out backoff and limits",
	kindState:             "verdicts leave out stored evidence",
	kindLease:             "no Node is confirmed down",
	kindVolume:            "a workload that waits only for its volume is not named",
	kindHistory:           "a Node that registered again may not show",
	kindHost:              "nothing is said of the hosts' errors or power",
}

// gaps may be noted from several goroutines.
type gaps struct {
	mu     sync.Mutex
	byKind map[string]Gap
}

// note takes any outcome of a read. A kind that the cluster does not serve has no objects to miss.
func (g *gaps) note(kind string, err error) {
	if err == nil || meta.IsNoMatchError(err) {
		return
	}
	why := text.Error(err)
	if apierrors.IsForbidden(err) {
		why = "not permitted"
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byKind[kind] = Gap{Kind: kind, Why: why, Effect: effects[kind]}
}

func (g *gaps) has(kind string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.byKind[kind].Kind != ""
}

// fleetReader is what watch.Load reads through. It passes over any kind but Machines that cannot be read, and keeps
// from each page the words that the fleet leaves out, so that nothing is listed twice.
type fleetReader struct {
	client.Reader
	into *Snapshot
}

func (r fleetReader) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	// A command can afford larger pages than a replica.
	err := r.Reader.List(ctx, list, append(options, client.Limit(pageSize))...)
	if err == nil {
		r.keep(list)
		return nil
	}
	listKind, _ := apiutil.GVKForObject(list, r.into.source.Scheme) // The list could not have been asked for without one.
	kind := strings.TrimSuffix(listKind.Kind, "List")
	_, untyped := list.(*unstructured.UnstructuredList)
	// After a typed list that does not decode, watch.Load tries an untyped one.
	if refusal := apierrors.APIStatus(nil); kind == fleet.KindMachine || ctx.Err() != nil || !untyped && !errors.As(err, &refusal) {
		return err
	}
	r.into.gaps.note(kind, err)
	return nil
}

func (r fleetReader) keep(list client.ObjectList) {
	switch list := list.(type) {
	case *machinev1.MachineList:
		for i := range list.Items {
			r.into.machineWords[list.Items[i].Name] = wordsOfMachine(&list.Items[i])
		}
	case *corev1.NodeList:
		for i := range list.Items {
			r.into.nodeWords[list.Items[i].Name] = wordsOfNode(&list.Items[i])
		}
	case *unstructured.UnstructuredList:
		for _, item := range list.Items {
			switch item.GetKind() {
			case fleet.KindNodeCheck:
				r.keepRemediations(item)
			case fleet.KindHealthCheck:
				r.into.pausedBy[item.GetName()] = pausedBy(item)
			}
		}
	}
}

func (r fleetReader) keepRemediations(check unstructured.Unstructured) {
	unhealthy, _, _ := unstructured.NestedSlice(check.Object, "status", "unhealthyNodes")
	for _, entry := range unhealthy {
		fields, _ := entry.(map[string]any)
		if node, named := fields["name"].(string); named {
			r.into.remediators[node] = check.GetName()
		}
	}
}

// machineWords are what a Machine says of its trouble.
type machineWords struct {
	// lookup is the InstanceExists condition, if it is Unknown.
	lookup *machinev1.Condition
	hooks  machinev1.LifecycleHooks
	// host names its BareMetalHost, if it has one.
	host string
	// updated is the last change of its status.
	updated time.Time
}

func wordsOfMachine(m *machinev1.Machine) machineWords {
	words := machineWords{hooks: m.Spec.LifecycleHooks, updated: m.CreationTimestamp.Time}
	if m.Status.LastUpdated != nil {
		words.updated = m.Status.LastUpdated.Time
	}
	_, words.host = path.Split(m.Annotations["metal3.io/BareMetalHost"])
	for _, c := range m.Status.Conditions {
		if c.Type == machinev1.InstanceExistsCondition && c.Status == corev1.ConditionUnknown {
			words.lookup = &c
		}
	}
	return words
}

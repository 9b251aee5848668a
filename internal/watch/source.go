package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	// pageSize bounds the full objects in memory at once. A Node that lists its images takes tens of kilobytes.
	pageSize    = 100
	pageTimeout = 30 * time.Second
)

// source says how one kind gets from the API server into its Table.
type source[O client.Object, T fleet.Fact] struct {
	kind schema.GroupVersionKind
	// namespaced says that its objects are in the Machines' namespace. only names the one that is wanted, if not all are.
	namespaced bool
	only       string
	// ours marks a kind that a cluster lacks until machineguard is installed.
	ours bool
	// optional marks a kind that most clusters lack, and that a reader need not be allowed to list.
	optional bool
	newList  func() client.ObjectList
	extract  func(O) T
	table    func(*fleet.Fleet) *fleet.Table[T]
}

// kind is a source of any type.
type kind interface {
	load(ctx context.Context, c client.Reader, namespace string, into *fleet.Fleet) error
	watch(ctx context.Context, w *Watcher)
}

func untypedList(kind schema.GroupVersionKind) client.ObjectList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

var repairs = source[*v1alpha1.Repair, *fleet.Repair]{
	kind: v1alpha1.GroupVersion.WithKind(fleet.KindRepair), namespaced: true, ours: true, extract: fleet.NewRepair,
	newList: func() client.ObjectList { return &v1alpha1.RepairList{} },
	table:   func(f *fleet.Fleet) *fleet.Table[*fleet.Repair] { return &f.Repairs },
}

var kinds = []kind{
	source[*machinev1.Machine, *fleet.Machine]{
		kind: machinev1.GroupVersion.WithKind(fleet.KindMachine), namespaced: true, extract: fleet.NewMachine,
		newList: func() client.ObjectList { return &machinev1.MachineList{} },
		table:   func(f *fleet.Fleet) *fleet.Table[*fleet.Machine] { return &f.Machines },
	},
	source[*machinev1.MachineSet, *fleet.MachineSet]{
		kind: machinev1.GroupVersion.WithKind(fleet.KindMachineSet), namespaced: true, extract: fleet.NewMachineSet,
		newList: func() client.ObjectList { return &machinev1.MachineSetList{} },
		table:   func(f *fleet.Fleet) *fleet.Table[*fleet.MachineSet] { return &f.Sets },
	},
	source[*unstructured.Unstructured, *fleet.HealthCheck]{
		kind: machinev1.GroupVersion.WithKind(fleet.KindHealthCheck), namespaced: true, extract: fleet.NewHealthCheck,
		newList: func() client.ObjectList { return untypedList(machinev1.GroupVersion.WithKind(fleet.KindHealthCheck)) },
		table:   func(f *fleet.Fleet) *fleet.Table[*fleet.HealthCheck] { return &f.Checks },
	},
	source[*corev1.Node, *fleet.Node]{
		kind: corev1.SchemeGroupVersion.WithKind(fleet.KindNode), extract: fleet.NewNode,
		newList: func() client.ObjectList { return &corev1.NodeList{} },
		table:   func(f *fleet.Fleet) *fleet.Table[*fleet.Node] { return &f.Nodes },
	},
	source[*v1alpha1.GuardPolicy, *fleet.Policy]{
		kind: v1alpha1.GroupVersion.WithKind(fleet.KindPolicy), ours: true, extract: fleet.NewPolicy,
		newList: func() client.ObjectList { return &v1alpha1.GuardPolicyList{} },
		table:   func(f *fleet.Fleet) *fleet.Table[*fleet.Policy] { return &f.Policies },
	},
	source[*corev1.ConfigMap, *fleet.StoredState]{
		kind: corev1.SchemeGroupVersion.WithKind(fleet.KindState), namespaced: true, only: fleet.StateName, ours: true, extract: evidence.ReadState,
		newList: func() client.ObjectList { return &corev1.ConfigMapList{} },
		table:   func(f *fleet.Fleet) *fleet.Table[*fleet.StoredState] { return &f.States },
	},
	repairs,
}

// Load reads a Fleet once. The cluster need not have machineguard's kinds.
func Load(ctx context.Context, c client.Reader, namespace string) (*fleet.Fleet, error) {
	f := fleet.New()
	for _, k := range append(slices.Clone(kinds), nodeChecks) {
		if err := k.load(ctx, c, namespace, f); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// ListRepairs lists the Repairs live.
func ListRepairs(ctx context.Context, c client.Reader, namespace string) (fleet.Listing[*fleet.Repair], error) {
	return repairs.list(ctx, c, namespace)
}

func (s source[O, T]) load(ctx context.Context, c client.Reader, namespace string, into *fleet.Fleet) error {
	listing, err := s.list(ctx, c, namespace)
	// Whoever could read the fleet before there was a State still can.
	mayBeForbidden := s.only != "" || s.optional
	if s.ours && meta.IsNoMatchError(err) || s.optional && notInstalled(err) || mayBeForbidden && apierrors.IsForbidden(err) {
		return nil
	}
	if err == nil {
		s.table(into).Replace(listing, nil)
	}
	return err
}

// list keeps only the facts of each page.
func (s source[O, T]) list(ctx context.Context, c client.Reader, namespace string) (listing fleet.Listing[T], err error) {
	for next := ""; ; {
		page, err := s.page(ctx, c, namespace, next)
		if err != nil {
			return listing, fmt.Errorf("listing %ss: %w", s.kind.Kind, err)
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			if row, bad := s.read(item.(client.Object)); bad != nil {
				listing.Unreadable = append(listing.Unreadable, *bad)
			} else {
				listing.Rows = append(listing.Rows, row)
			}
			return nil
		})
		next, listing.Version = page.GetContinue(), page.GetResourceVersion()
		if next == "" || err != nil {
			return listing, err
		}
	}
}

// page reads a page untyped if one of its objects spoils the typed list.
func (s source[O, T]) page(ctx context.Context, c client.Reader, namespace, next string) (page client.ObjectList, err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	for _, page = range []client.ObjectList{s.newList(), untypedList(s.kind)} {
		err = c.List(ctx, page, s.scope(namespace), client.Limit(pageSize), client.Continue(next))
		if refusal := apierrors.APIStatus(nil); err == nil || errors.As(err, &refusal) || meta.IsNoMatchError(err) {
			break
		}
	}
	return page, err
}

// read extracts the facts of an object, typed or not, or says why it cannot.
func (s source[O, T]) read(object client.Object) (row T, bad *fleet.Unreadable) {
	typed, ok := object.(O)
	if !ok {
		// Through JSON, because the converter of untyped objects lets a number that is too large wrap round.
		raw, err := kjson.Marshal(object)
		if err == nil {
			err = kjson.Unmarshal(raw, &typed)
		}
		if err != nil {
			return row, &fleet.Unreadable{Ref: fleet.Ref{Kind: s.kind.Kind, Meta: fleet.MetaOf(object)}, Why: text.Error(err)}
		}
	}
	return s.extract(typed), nil
}

func (s source[O, T]) scope(namespace string) *client.ListOptions {
	var options client.ListOptions
	if s.namespaced {
		options.Namespace = namespace
	}
	if s.only != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.only)
	}
	return &options
}

package watch

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/internal/fleet"
)

const (
	nodeCheckCRD = "nodehealthchecks.remediation.medik8s.io"
	// crdWatchLength is long because all that a dead watch delays is the news that medik8s was installed.
	crdWatchLength = 5 * time.Minute
)

var (
	crdKind       = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	nodeCheckKind = schema.GroupVersionKind{Group: "remediation.medik8s.io", Version: "v1alpha1", Kind: fleet.KindNodeCheck}

	nodeChecks = source[*unstructured.Unstructured, *fleet.NodeCheck]{
		kind: nodeCheckKind, optional: true, extract: fleet.NewNodeCheck,
		newList: func() client.ObjectList { return untypedList(nodeCheckKind) },
		table:   func(f *fleet.Fleet) *fleet.Table[*fleet.NodeCheck] { return &f.NodeChecks },
	}
)

func notInstalled(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

// watchNodeChecks follows the NodeHealthChecks whenever their CRD exists. Nothing waits for it, and a break stalls
// nothing: the last list stays in force.
func (w *Watcher) watchNodeChecks(ctx context.Context) {
	m := &mirror[*unstructured.Unstructured, *fleet.NodeCheck]{source: nodeChecks, Watcher: w}
	for installed := false; ctx.Err() == nil; {
		var err error
		if !installed {
			installed, err = w.awaitNodeCheckCRD(ctx)
		} else {
			err = m.follow(ctx)
		}
		switch {
		case err == nil || ctx.Err() != nil:
			continue
		case notInstalled(err):
			installed = false
			w.View.Write(func(f *fleet.Fleet) { f.NodeChecks.Replace(fleet.Listing[*fleet.NodeCheck]{}, nil) })
		default:
			log.FromContext(ctx).Error(err, "will try again", "kind", nodeCheckKind.Kind)
		}
		m.failures++
		m.pause(ctx)
	}
}

// awaitNodeCheckCRD waits a while for the CRD. A watch from resourceVersion 0 starts with what exists, so it needs no list.
func (w *Watcher) awaitNodeCheckCRD(ctx context.Context) (installed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, crdWatchLength)
	defer cancel()
	crds, err := w.client.Watch(ctx, untypedList(crdKind), &client.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", nodeCheckCRD), Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	if err != nil {
		return false, err
	}
	defer crds.Stop()
	event, open := <-crds.ResultChan()
	switch {
	case ctx.Err() != nil:
		return false, nil
	case !open:
		return false, errEndedEarly
	case event.Type == apiwatch.Error:
		return false, apierrors.FromObject(event.Object)
	}
	return true, nil
}

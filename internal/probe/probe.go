// Package probe reads, live and on demand, what is too busy or too large to watch: Leases, Pods and the upgrade state.
package probe

import (
	"context"
	"fmt"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/text"
)

// Lease adds a read of the Node's Lease to the case, if the Node is unreachable.
func Lease(ctx context.Context, api client.Reader, c *decide.Case) error {
	if c.Node == nil || !c.Node.Unreachable() {
		return nil
	}
	var lease coordinationv1.Lease
	start := time.Now()
	err := api.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: c.Node.Name}, &lease)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the Lease of Node %s: %w", c.Node.Name, err)
	}
	c.Lease.Observe(c.Node, lease.ResourceVersion, start, time.Now())
	return nil
}

// Upgrading reports whether the cluster is upgrading. One without a ClusterVersion never is.
func Upgrading(ctx context.Context, api client.Reader) (bool, error) {
	var version configv1.ClusterVersion
	err := api.Get(ctx, client.ObjectKey{Name: "version"}, &version)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("reading the ClusterVersion: %w", err)
	}
	for _, c := range version.Status.Conditions {
		if c.Type == configv1.OperatorProgressing && c.Status == configv1.ConditionTrue {
			return true, nil
		}
	}
	return false, nil
}

// Describe puts an error, which may be nil, in a form that fits a message.
func Describe(err error) string {
	if err == nil {
		return ""
	}
	return text.Clip(text.Plain(err.Error()), 400)
}

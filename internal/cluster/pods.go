package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PodsOn lists a Node's pods from the API server's cache. For the latest version, some servers read every pod from etcd.
func (c *Client) PodsOn(ctx context.Context, node string, take func([]corev1.Pod)) error {
	var pods corev1.PodList
	cached := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	if err := list(ctx, c.api, &pods, cached, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return wrap(err, "listing the pods of Node "+node)
	}
	take(pods.Items)
	return nil
}

// PodsIn lists a namespace's pods, a page at a time.
func (c *Client) PodsIn(ctx context.Context, namespace string, take func([]corev1.Pod)) error {
	err := EachPage(ctx, c.api, func(page *corev1.PodList) { take(page.Items) }, client.InNamespace(namespace))
	return wrap(err, "listing the pods of namespace "+namespace)
}

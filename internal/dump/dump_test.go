package dump

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/text"
)

const node = "apiVersion: v1\nkind: Node\nmetadata: {name: a, creationTimestamp: '2030-01-02T11:00:00Z'}\n"

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for path, content := range files {
		path = filepath.Join(root, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func read(t *testing.T, root string) *Dump {
	t.Helper()
	d, err := Read([]string{root}, nil, scheme.Scheme)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func expectNames(t *testing.T, d *Dump, apiVersion, kind string, want []string, options ...client.ListOption) {
	t.Helper()
	var list unstructured.UnstructuredList
	list.SetAPIVersion(apiVersion)
	list.SetKind(kind + "List")
	err := d.List(t.Context(), &list, options...)
	var got []string
	for _, item := range list.Items {
		got = append(got, item.GetName())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s: got %v, %v; want %v", kind, got, err, want)
	}
}

func TestAMustGather(t *testing.T) {
	d := read(t, folder(t, map[string]string{
		"timestamp": "2030-01-02 13:00:00.123 +0100 CET m=+0.1\n2030-01-02 13:09:00.1 +0100 CET m=+540\n",
		"image/cluster-scoped-resources/core/nodes/a.yaml": "---\n" + node,
		"image/namespaces/x/core/pods.yaml": `{"apiVersion": "v1", "kind": "PodList", "items": [
			{"metadata": {"namespace": "x", "name": "p", "resourceVersion": "10", "deletionTimestamp": "2031-01-01T00:00:00Z"},
			 "spec": {"nodeName": "a"}},
			{"metadata": {"namespace": "x", "name": "q", "labels": {"app": "db"}, "creationTimestamp": "2030-01-02T12:04:00Z"}}]}`,
		"image/namespaces/x/pods/p/p.yaml":     "apiVersion: v1\nkind: Pod\nmetadata: {namespace: x, name: p, resourceVersion: '9'}\n",
		"image/namespaces/x/core/events.yaml":  "apiVersion: v1\nkind: EventList\nitems: null\n",
		"image/namespaces/x/core/._pods.yaml":  "\x00\x05",
		"image/monitoring/rules.json":          "[not an object",
		"image/monitoring/targets.json":        `{"data": [{"target_kind": "Pod"}, `,
		"image/monitoring/alerts.json":         `{"data": {"labels": {"kind": "Node"}}}`,
		"image/namespaces/x/pods/p/logs/a.log": "2030-01-02T11:00:00Z applying\nkind: Node\n{",
	}))
	if text.Time(d.Taken) != "2030-01-02T12:04:00Z" || len(d.Skipped()) > 0 {
		t.Errorf("taken at %s, skipped %v", d.Taken, d.Skipped())
	}
	for kind, from := range map[string]string{"Node": "2030-01-02T12:00:00Z", "Pod": "2030-01-02T12:04:00Z"} {
		if w := d.Gathered(kind); text.Time(w.From) != from || text.Time(w.Until) != "2030-01-02T12:09:00Z" {
			t.Errorf("%ss were gathered in %v", kind, w)
		}
	}
	expectNames(t, d, "v1", "Pod", []string{"p"}, client.MatchingFields{"spec.nodeName": "a"})
	expectNames(t, d, "v1", "Pod", []string{"q"}, client.MatchingLabels{"app": "db"})
	expectNames(t, d, "v1", "Pod", nil, client.InNamespace("y"))
	expectNames(t, d, "v1", "Event", nil)
	if err := d.List(t.Context(), &corev1.PodList{}, client.MatchingFields{"spec.hostname": "a"}); err == nil {
		t.Error("a field that is not kept selected nothing in silence")
	}
	if err := d.Get(t.Context(), client.ObjectKey{Name: "b"}, &corev1.Node{}); !apierrors.IsNotFound(err) {
		t.Errorf("a Node that is not there: %v", err)
	}
	if err := d.List(t.Context(), &corev1.ConfigMapList{}); !errors.Is(err, ErrAbsent) {
		t.Errorf("a kind that was not gathered: %v", err)
	}
}

func TestAGatherThatWasStoppedHasNoEnd(t *testing.T) {
	stamps := "2030-01-02 10:00:00 +0000 UTC\n2030-01-02 10:01:00 +0000 UTC\n"
	w := read(t, folder(t, map[string]string{"timestamp": stamps, "a.yaml": node})).Gathered("Node")
	if text.Time(w.From) != "2030-01-02T11:00:00Z" || !w.Until.IsZero() {
		t.Errorf("got %v", w)
	}
}

func TestAnInsightsArchive(t *testing.T) {
	root := folder(t, map[string]string{
		"config/node/a.json":                       `{"metadata": {"name": "a"}}`,
		"config/pod/x/p.json":                      `{"metadata": {"name": "p", "namespace": "x"}}`,
		"conditional/namespaces/x/pods/q/q.json":   `{"metadata": {"name": "q", "namespace": "x"}}`,
		"config/version.json":                      `{"metadata": {"name": "version"}}`,
		"config/proxy.json":                        `{"metadata": {"name": "cluster", "ownerReferences": [{"kind": "Node"}]}}`,
		"config/certificatesigningrequests/c.json": `{"TypeMeta": {}, "ObjectMeta": {"name": "c"}}`,
		"events/x.json":                            `{"items": [{"reason": "FailedCreate"}]}`,
	})
	d := read(t, root)
	expectNames(t, d, "v1", "Node", []string{"a"})
	expectNames(t, d, "v1", "Pod", []string{"p", "q"})
	expectNames(t, d, "config.openshift.io/v1", "ClusterVersion", []string{"version"})
	err := d.List(t.Context(), &certificatesv1.CertificateSigningRequestList{})
	if err == nil || !strings.Contains(err.Error(), "c.json") || len(d.Unread("Event")) != 1 || len(d.Skipped()) != 2 {
		t.Errorf("got %v, and skipped %v", err, d.Skipped())
	}
	t.Chdir(filepath.Join(root, "config", "node"))
	expectNames(t, read(t, "a.json"), "v1", "Node", []string{"a"})
}

func TestAnyKindIsFoundUnderAnyName(t *testing.T) {
	const host = `{"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost", "metadata": {"name": "h"}}`
	d := read(t, folder(t, map[string]string{
		"oc_get_nodes": "# saved by hand\r\n" + strings.ReplaceAll(node, "\n", "\r\n"),
		"hosts.txt":    "\ufeff[" + host + "]",
		"misc.out":     "apiVersion: remediation.medik8s.io/v1alpha1\nitems:\n- metadata: {name: c}\nkind: NodeHealthCheckList\n",
	}))
	expectNames(t, d, "v1", "Node", []string{"a"})
	expectNames(t, d, "metal3.io/v1alpha1", "BareMetalHost", []string{"h"})
	expectNames(t, d, "remediation.medik8s.io/v1alpha1", "NodeHealthCheck", []string{"c"})
}

func TestWhatWasNotReadIsNotCalledAbsent(t *testing.T) {
	for path, content := range map[string]string{
		"b.yaml":        "kind: Node\nmetadata: {",
		"list.yaml":     "apiVersion: v1\nitems:\n- kind: Node\n",
		"nodes.yaml.gz": "\x1f\x8b\x08\x00",
		"wide.yaml":     "k\x00i\x00n\x00d\x00",
		"cluster-scoped-resources/core/nodes/b.yaml": "",
	} {
		d := read(t, folder(t, map[string]string{"a.yaml": node, path: content}))
		expectNames(t, d, "v1", "Node", []string{"a"})
		err := d.Get(t.Context(), client.ObjectKey{Name: "b"}, &corev1.Node{})
		if unread := d.Unread("Node"); len(unread) != 1 || !strings.HasSuffix(unread[0].Path, path) || client.IgnoreNotFound(err) == nil {
			t.Errorf("%s: unread %v, and Get gave %v", path, unread, err)
		}
	}
	if unread := read(t, folder(t, map[string]string{"b.yaml": "kind: Node\n{"})).Unread("Pod"); len(unread) > 0 {
		t.Errorf("a file of Nodes may hold pods: %v", unread)
	}
}

func TestAFileOverTheLimitIsNotRead(t *testing.T) {
	root := folder(t, map[string]string{"a.yaml": node})
	path := filepath.Join(root, "a.yaml")
	if err := os.Truncate(path, document.MaxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	_, err := Read([]string{path}, nil, scheme.Scheme)
	if err == nil || !strings.Contains(err.Error(), "limit of 128 MiB") || len(read(t, root).Unread("Node")) != 1 {
		t.Error(err)
	}
}

func TestBadInput(t *testing.T) {
	aliases := func(size, count int) string {
		return node + "a: &a " + strings.Repeat("x", size) + "\nb: [" + strings.Repeat("*a,", count) + "]\n---\n"
	}
	for input, want := range map[string]string{
		"\x1f\x8b\x08":                          "unpack it",
		node + node:                             "put a line of ---",
		"NAME PHASE\na Running":                 "not the output of",
		`{"status": "whole, but not a dump"}`:   "not the output of",
		"apiVersion: v1\nitems:\n- kind: Node":  "cut short",
		`{"kind": "Node", `:                     "unexpected EOF",
		aliases(100_000, 1000):                  "has aliases that expand",
		strings.Repeat(aliases(1000, 80), 100):  "has aliases that expand",
		"[" + strings.Repeat("a,", 1<<20) + "]": "over the limit of 250000",
	} {
		if _, err := Read([]string{"-"}, strings.NewReader(input), scheme.Scheme); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", input, err, want)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		var list strings.Builder
		for i := range count {
			fmt.Fprintf(&list, "- metadata:\n    name: p%d\n  spec:\n    nodeName: a\n", i)
		}
		input := "apiVersion: v1\nitems:\n" + list.String() + "kind: PodList\n"
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Read([]string{"-"}, strings.NewReader(input), scheme.Scheme); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

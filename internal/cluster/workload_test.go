package cluster

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestWhichPodsAreReleased(t *testing.T) {
	deleted := func(grace int64, finalizers ...string) corev1.Pod {
		return corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now()), DeletionGracePeriodSeconds: &grace, Finalizers: finalizers}}
	}
	for name, tc := range map[string]struct {
		pod  corev1.Pod
		want int
	}{
		"running":                     {corev1.Pod{}, 1},
		"terminating":                 {deleted(30, "x"), 1},
		"its deletion was cut short":  {deleted(0), 1},
		"kept running by a finalizer": {deleted(0, "x"), 1},
		"finished":                    {corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}, 0},
		"static":                      {corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "x"}}}, 0},
	} {
		if got := Releasable([]corev1.Pod{tc.pod}); len(got) != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAVolumeIsNamedOnce(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "db"}, Spec: corev1.PodSpec{NodeName: "dead"}}
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	objects := []client.Object{pod}
	for name, claim := range map[string]*corev1.ObjectReference{
		"pv-1": {Namespace: "a", Name: "data"}, "pv-2": {Namespace: "a", Name: "of-a-collected-pod"}, "pv-3": nil,
	} {
		meta := metav1.ObjectMeta{Name: name}
		attached := storagev1.VolumeAttachmentSpec{NodeName: "dead", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &name}}
		objects = append(objects, &storagev1.VolumeAttachment{ObjectMeta: meta, Spec: attached},
			&corev1.PersistentVolume{ObjectMeta: meta, Spec: corev1.PersistentVolumeSpec{ClaimRef: claim}})
	}
	api := fake.NewClientBuilder().WithObjects(objects...).
		WithIndex(pod, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).
		WithIndex(&corev1.PersistentVolume{}, metav1.ObjectNameField, func(o client.Object) []string { return []string{o.GetName()} }).Build()
	w, err := New(api, "machines").Workload(t.Context(), "dead", true)
	if _, volumes := w.Names(); err != nil || !slices.Equal(volumes, []string{"a/data", "a/of-a-collected-pod", "pv-3"}) {
		t.Errorf("got %q, %v", volumes, err)
	}
}

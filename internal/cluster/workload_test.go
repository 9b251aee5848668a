package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

package install

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/machineguard/machineguard/test/sandbox"
)

var (
	crashLog     = regexp.MustCompile(`^(panic: |fatal error: )|Observed a panic`)
	forbiddenLog = regexp.MustCompile(`is forbidden: User`)
)

// watchPods follows every container of machineguard's as it runs, since its status and its log go with its pod.
func (s *Site) watchPods(t *testing.T) {
	core, err := corev1client.NewForConfig(s.Config)
	must(t, err)
	pods := core.Pods(name)
	watch, err := pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	must(t, err)
	s.background.Go(func() {
		followed, failed := map[string]bool{}, map[string]bool{}
		for event := range watch.ResultChan() {
			pod, isPod := event.Object.(*corev1.Pod)
			// A test gives a pod the workload's image to make it crash.
			if !isPod || len(pod.Status.ContainerStatuses) == 0 || pod.Spec.Containers[0].Image == sandbox.WorkloadImage {
				continue
			}
			container := pod.Status.ContainerStatuses[0]
			if container.State.Running != nil && !followed[container.ContainerID] {
				followed[container.ContainerID] = true
				s.background.Go(func() {
					if err := s.followLog(t, pods, pod.Name); err != nil && t.Context().Err() == nil {
						t.Errorf("following the log of %s: %v", pod.Name, err)
					}
				})
			}
			// A leader that may no longer renew its Lease exits with an error.
			if !failed[pod.Name] && hasFailed(container) && !s.revoked.Load() {
				failed[pod.Name] = true
				t.Errorf("%s has failed: %+v, %+v", pod.Name, container.State.Terminated, container.LastTerminationState.Terminated)
			}
		}
		if t.Context().Err() == nil {
			t.Error("the watch of the pods ended, so it may have missed a failure")
		}
	})
}

// hasFailed is true of a container that ended by itself, or that did not end well within its grace period. The reason
// is "Unknown" if its Node lost power, and "ContainerStatusUnknown" if it never started.
func hasFailed(container corev1.ContainerStatus) bool {
	known := func(end *corev1.ContainerStateTerminated) bool {
		return end != nil && !strings.HasSuffix(end.Reason, "Unknown")
	}
	return known(container.LastTerminationState.Terminated) || known(container.State.Terminated) && container.State.Terminated.ExitCode != 0
}

// followLog checks a pod's log, and copies it to the cluster's folder.
func (s *Site) followLog(t *testing.T, pods corev1client.PodInterface, pod string) error {
	var stream io.ReadCloser
	// After a Node has booted again, the API server first tries the connection that it had to the old kubelet.
	err := retry.OnError(retry.DefaultBackoff, apierrors.IsInternalError, func() (err error) {
		stream, err = pods.GetLogs(pod, &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	file, err := os.OpenFile(filepath.Join(s.Dir, pod+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("copying it: %w", err)
	}
	// The stream also breaks when the Node dies, which is no fault of the pod's.
	for lines := bufio.NewScanner(io.TeeReader(stream, file)); lines.Scan(); {
		if crashLog.Match(lines.Bytes()) || forbiddenLog.Match(lines.Bytes()) && !s.revoked.Load() {
			t.Errorf("%s logged: %s", pod, lines.Text())
		}
	}
	return file.Close()
}

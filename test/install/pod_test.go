package install

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
)

// podRunner follows one pod's spec: its Secret volumes, arguments, probes, preStop sleep and grace period.
type podRunner struct {
	*kubelet
	pod      *corev1.Pod
	ip, root string

	process  *process
	mounted  map[string]string
	reported string
}

// badLog matches what no replica may log: a crash, a race, or a permission that the shipped roles lack.
var badLog = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: ).*|Observed a panic.*|is forbidden: User.*`)

func (r *podRunner) run(ctx context.Context) {
	r.mounted = map[string]string{}
	err := r.follow(ctx)
	if err != nil && ctx.Err() == nil {
		r.t.Errorf("pod %s: %v", r.pod.Name, err)
	}
	log, _ := os.ReadFile(r.root + ".log") // A pod that never started has none.
	if bad := badLog.Find(log); bad != nil {
		r.t.Errorf("%s.log: %s", r.root, bad)
	}
}

func (r *podRunner) follow(ctx context.Context) error {
	for ; ; time.Sleep(syncInterval) {
		var pod corev1.Pod
		if err := r.cluster.Client.Get(ctx, client.ObjectKeyFromObject(r.pod), &pod); err != nil {
			return err
		}
		r.pod = &pod
		if pod.DeletionTimestamp != nil {
			return errors.Join(r.terminate(), r.cluster.Client.Delete(ctx, &pod, client.GracePeriodSeconds(0)))
		}
		state, err := r.sync(ctx)
		if err == nil && state != r.reported {
			err = r.report(ctx, state)
		}
		if err != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
}

// The states of a container, apart from the reasons for which it waits.
const ready, unready = "ready", "unready"

func (r *podRunner) sync(ctx context.Context) (string, error) {
	if r.crashing.Load() {
		if r.process != nil {
			_ = r.process.cmd.Process.Kill() // It may have ended.
			<-r.process.done
			r.process = nil
		}
		return "CrashLoopBackOff", nil
	}
	complete, err := r.mount(ctx)
	if err != nil || r.process == nil && !complete {
		return "ContainerCreating", err
	}
	if r.process == nil {
		return unready, r.start(ctx)
	}
	select {
	case <-r.process.done:
		return "", fmt.Errorf("it ended by itself (%s): see %s", r.process.cmd.ProcessState, r.process.log)
	default:
	}
	container := r.pod.Spec.Containers[0]
	if r.passes(ctx, container.LivenessProbe) && r.passes(ctx, container.ReadinessProbe) {
		return ready, nil
	}
	return unready, nil
}

// mount swaps in a new folder for each Secret that changed, and keeps the old one for a Secret that is gone.
func (r *podRunner) mount(ctx context.Context) (complete bool, err error) {
	paths := map[string]string{}
	for _, m := range r.pod.Spec.Containers[0].VolumeMounts {
		paths[m.Name] = filepath.Join(r.root, m.MountPath)
	}
	complete = true
	for _, volume := range r.pod.Spec.Volumes {
		if volume.Secret == nil {
			continue
		}
		var secret corev1.Secret
		err := r.cluster.Client.Get(ctx, client.ObjectKey{Namespace: name, Name: volume.Secret.SecretName}, &secret)
		if client.IgnoreNotFound(err) != nil {
			return false, err
		}
		if err != nil {
			complete = complete && volume.Secret.Optional != nil && *volume.Secret.Optional
			continue
		}
		if r.mounted[volume.Name] == secret.ResourceVersion {
			continue
		}
		r.mounted[volume.Name] = secret.ResourceVersion
		path := paths[volume.Name]
		data := path + "-" + secret.ResourceVersion
		errs := []error{os.MkdirAll(data, 0o700)}
		for key, value := range secret.Data {
			errs = append(errs, os.WriteFile(filepath.Join(data, key), value, 0o600))
		}
		if err := errors.Join(append(errs, os.Symlink(data, path+".new"), os.Rename(path+".new", path))...); err != nil {
			return false, err
		}
	}
	return complete, nil
}

// start moves the arguments' paths under the pod's folder and their ports to loopback, and adds only a kubeconfig.
func (r *podRunner) start(ctx context.Context) error {
	binary, err := sandbox.Binary()
	if err != nil {
		return err
	}
	token := r.cluster.OC(ctx, "", "create", "token", "-n", name, r.pod.Spec.ServiceAccountName)
	config, err := clientcmd.LoadFromFile(r.cluster.Kubeconfig)
	if err := errors.Join(err, token.Err()); err != nil {
		return err
	}
	current := config.Contexts[config.CurrentContext]
	current.Namespace, config.AuthInfos[current.AuthInfo].Token = name, strings.TrimSpace(token.Stdout)
	if err := clientcmd.WriteToFile(*config, r.root+".kubeconfig"); err != nil {
		return err
	}

	container := r.pod.Spec.Containers[0]
	rewrites := []string{"=/", "=" + r.root + "/"}
	for _, port := range container.Ports {
		rewrites = append(rewrites, fmt.Sprint("=:", port.ContainerPort), "="+r.address(r.pod.Name, port.ContainerPort))
	}
	var args []string
	for _, arg := range container.Args {
		if arg = strings.NewReplacer(rewrites...).Replace(arg); strings.Contains(arg, "=:") {
			return fmt.Errorf("%s names a port that the container does not declare", arg)
		}
		args = append(args, arg)
	}
	r.process, err = r.spawn(ctx, r.root+".log", binary, append(args, "--kubeconfig="+r.root+".kubeconfig")...)
	return err
}

func (r *podRunner) passes(ctx context.Context, probe *corev1.Probe) bool {
	for _, port := range r.pod.Spec.Containers[0].Ports {
		if port.Name == probe.HTTPGet.Port.StrVal {
			status, _, err := get(ctx, http.DefaultClient, "http://"+r.address(r.pod.Name, port.ContainerPort)+probe.HTTPGet.Path, "")
			return err == nil && status == http.StatusOK
		}
	}
	return false
}

func (r *podRunner) report(ctx context.Context, state string) error {
	container := corev1.ContainerStatus{Name: r.pod.Spec.Containers[0].Name, Ready: state == ready}
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	switch state {
	case ready:
		condition.Status = corev1.ConditionTrue
		fallthrough
	case unready:
		container.State.Running = &corev1.ContainerStateRunning{}
	default:
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: state}
	}
	r.pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: r.ip, PodIPs: []corev1.PodIP{{IP: r.ip}}, QOSClass: r.pod.Status.QOSClass,
		Conditions: []corev1.PodCondition{condition}, ContainerStatuses: []corev1.ContainerStatus{container},
	}
	err := r.cluster.Client.Status().Update(ctx, r.pod)
	if err == nil {
		r.reported = state
	}
	return err
}

func (r *podRunner) terminate() error {
	if r.process == nil {
		return nil
	}
	deadline := time.After(time.Duration(*r.pod.Spec.TerminationGracePeriodSeconds) * time.Second)
	if lifecycle := r.pod.Spec.Containers[0].Lifecycle; lifecycle != nil {
		time.Sleep(time.Duration(lifecycle.PreStop.Sleep.Seconds) * time.Second)
	}
	if err := r.process.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-r.process.done:
		return r.process.err
	case <-deadline:
		return errors.Join(errors.New("it outlived its grace period"), r.process.cmd.Process.Kill())
	}
}

package sandbox

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WorkloadImage is on every real Node. It appends to a log on its volume, if it has one: see Cluster.Writers.
const WorkloadImage = "sandbox.invalid/workload:1"

// Workload describes pods in the namespace "default", labelled app=Name.
type Workload struct {
	Name string
	// Node pins the pods to a Node. Pool leaves the choice among a pool's Nodes to the scheduler.
	Node, Pool string
	// VM makes a KubeVirt-like webhook refuse the pods' eviction.
	VM bool
	// ToleratesLostNode keeps Kubernetes from deleting the pods 300 s after their Node goes down.
	ToleratesLostNode bool
	// ToleratesEverything keeps every taint from doing so.
	ToleratesEverything bool
	// Volume gives the pods a single-attach volume of the workload's name: see Cluster.AddVolume.
	Volume bool
}

// Template returns the workload's pod template. Its image is never pulled.
func (w Workload) Template() corev1.PodTemplateSpec {
	node := corev1.EnvVar{Name: "NODE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}}
	container := corev1.Container{Name: "main", Image: WorkloadImage, Env: []corev1.EnvVar{node}}
	t := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: w.selector().MatchLabels},
		Spec:       corev1.PodSpec{NodeName: w.Node, Containers: []corev1.Container{container}},
	}
	if w.Pool != "" {
		t.Spec.NodeSelector = map[string]string{NodePoolLabel: w.Pool}
	}
	if w.VM {
		t.Labels[launcherLabel] = launcher
	}
	if w.Volume {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: w.Name}
		t.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		t.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	}
	if w.ToleratesEverything {
		t.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}}
	}
	if w.ToleratesLostNode {
		for _, key := range []string{corev1.TaintNodeUnreachable, corev1.TaintNodeNotReady} {
			t.Spec.Tolerations = append(t.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
		}
	}
	return t
}

// StatefulSet returns the workload as a StatefulSet of one pod.
func (w Workload) StatefulSet() *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: w.meta(), Spec: appsv1.StatefulSetSpec{Selector: w.selector(), Template: w.Template()}}
}

// Pod returns the workload as one pod that nothing replaces.
func (w Workload) Pod() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: w.meta(), Spec: w.Template().Spec}
}

func (w Workload) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: w.Name, Labels: w.Template().Labels}
}

func (w Workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}}
}

// AddPod creates one pod that nothing replaces, and returns it once it runs.
func (c *Cluster) AddPod(ctx context.Context, w Workload) (*corev1.Pod, error) {
	return c.addWorkload(ctx, w, w.Pod())
}

// AddStatefulSet creates one pod that, like a KubeVirt VM, starts again only when the old one is gone. It returns the
// pod once it runs.
func (c *Cluster) AddStatefulSet(ctx context.Context, w Workload) (*corev1.Pod, error) {
	return c.addWorkload(ctx, w, w.StatefulSet())
}

func (c *Cluster) addWorkload(ctx context.Context, w Workload, object client.Object) (*corev1.Pod, error) {
	if w.VM {
		if err := c.refuseVMEvictions(ctx); err != nil {
			return nil, err
		}
	}
	if w.Volume {
		if err := c.AddVolume(ctx, w.Name); err != nil {
			return nil, err
		}
	}
	if err := c.Client.Create(ctx, object); err != nil {
		return nil, err
	}
	var pod *corev1.Pod
	err := Until(ctx, w.Name+" to run", func() (err error) {
		pod, err = c.RunningPod(ctx, w.Name)
		return err
	})
	return pod, err
}

// AddPDB creates a disruption budget, named after a workload, that allows no eviction of its one pod.
func (c *Cluster) AddPDB(ctx context.Context, workload string) error {
	w := Workload{Name: workload}
	pdb := &policyv1.PodDisruptionBudget{
		ObjectMeta: w.meta(),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: w.selector(), MinAvailable: new(intstr.FromInt32(1))},
	}
	return c.Client.Create(ctx, pdb)
}

// Pods lists a workload's pods.
func (c *Cluster) Pods(ctx context.Context, workload string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := c.Client.List(ctx, &list, client.InNamespace(corev1.NamespaceDefault), client.MatchingLabels{"app": workload})
	return list.Items, err
}

// RunningPod returns a pod of a workload that is ready and not terminating.
func (c *Cluster) RunningPod(ctx context.Context, workload string) (*corev1.Pod, error) {
	pods, err := c.Pods(ctx, workload)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if PodReady(&pod) && pod.DeletionTimestamp == nil {
			return &pod, nil
		}
	}
	return nil, fmt.Errorf("no pod of %s is ready", workload)
}

// PodReady says whether a pod's Ready condition is True.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

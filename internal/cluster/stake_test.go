package cluster

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func withPods(objects ...client.Object) *fake.ClientBuilder {
	nodeOf := func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }
	return fake.NewClientBuilder().WithObjects(objects...).WithIndex(&corev1.Pod{}, "spec.nodeName", nodeOf)
}

func podOf(owner, name, node string) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{NodeName: node}, ObjectMeta: metav1.ObjectMeta{
		Namespace: "db", Name: name, OwnerReferences: []metav1.OwnerReference{{Kind: owner, Controller: new(true)}},
	}}
}

func mounting(owner string, source corev1.VolumeSource, readOnly bool) *corev1.Pod {
	pod := podOf(owner, "p", "node.example")
	pod.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: source}}
	pod.Spec.Containers = []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "v", ReadOnly: readOnly}}}}
	return pod
}

var claimed = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "p-v"}}

func volumeAt(key, value string) *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}}
	v.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "db", Name: "p-v"}
	if key != "" {
		in := []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
		v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: in}}}}
	}
	return v
}

func TestLocalData(t *testing.T) {
	const topolvm = "topology.topolvm.io/node"
	user, onHost := mounting("StatefulSet", claimed, false), corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
	socket := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Type: new(corev1.HostPathSocket)}}
	labelled := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node.example", Labels: map[string]string{corev1.LabelHostname: "alias"}}}
	local, hostPath, released := volumeAt("", ""), volumeAt("", ""), volumeAt(topolvm, "node.example")
	local.Spec.Local, hostPath.Spec.HostPath, released.Status.Phase = &corev1.LocalVolumeSource{}, onHost.HostPath, corev1.VolumeReleased
	for name, tc := range map[string]struct {
		objects []client.Object
		local   bool
	}{
		"a local volume":                  {[]client.Object{user, local}, true},
		"a hostPath volume":               {[]client.Object{user, hostPath}, true},
		"a driver's own key":              {[]client.Object{user, volumeAt(topolvm, "node.example")}, true},
		"a short host name":               {[]client.Object{user, volumeAt(corev1.LabelHostname, "node")}, true},
		"one whose pod has gone":          {[]client.Object{volumeAt(topolvm, "node.example")}, true},
		"the same, by a short host name":  {[]client.Object{volumeAt(corev1.LabelHostname, "node")}, true},
		"the same, by the Node's label":   {[]client.Object{labelled, volumeAt(corev1.LabelHostname, "alias")}, true},
		"a name that is not its label":    {[]client.Object{labelled, volumeAt(corev1.LabelHostname, "node")}, false},
		"a pod's own hostPath":            {[]client.Object{mounting("ReplicaSet", onHost, false)}, true},
		"a network volume":                {[]client.Object{user, volumeAt("", "")}, false},
		"a zone, even of the Node's name": {[]client.Object{user, volumeAt("topology.ebs.csi.aws.com/zone", "node.example")}, false},
		"another Node's":                  {[]client.Object{volumeAt(corev1.LabelHostname, "other")}, false},
		"one whose claim was deleted":     {[]client.Object{released}, false},
		"a DaemonSet's hostPath":          {[]client.Object{mounting("DaemonSet", onHost, false)}, false},
		"a hostPath that is only read":    {[]client.Object{mounting("ReplicaSet", onHost, true)}, false},
		"a socket":                        {[]client.Object{mounting("ReplicaSet", socket, false)}, false},
		"an ephemeral volume": {[]client.Object{
			mounting("ReplicaSet", corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}, false), volumeAt(topolvm, "node.example"),
		}, false},
	} {
		stake, err := New(withPods(tc.objects...).Build(), "").Stake(t.Context(), "node.example")
		if err != nil || len(stake.LocalData) > 0 != tc.local {
			t.Errorf("%s: got %q, %v", name, stake.LocalData, err)
		}
	}
}

func TestVolumesThatMayNotBeListedMatterOnlyToAPodWithAClaim(t *testing.T) {
	forbid := interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
		if _, volumes := list.(*corev1.PersistentVolumeList); volumes {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
		}
		return c.List(ctx, list, options...)
	}}
	for pod, fails := range map[*corev1.Pod]bool{mounting("StatefulSet", claimed, false): true, podOf("ReplicaSet", "p", "node.example"): false} {
		if _, err := New(withPods(pod).WithInterceptorFuncs(forbid).Build(), "").Stake(t.Context(), "node.example"); err != nil != fails {
			t.Errorf("with the volumes %v: got %v", pod.Spec.Volumes, err)
		}
	}
}

func TestTheBudgetsAtStake(t *testing.T) {
	terminating := func(pod *corev1.Pod) *corev1.Pod {
		pod.DeletionTimestamp, pod.Finalizers = new(metav1.Now()), []string{"a/b"}
		return pod
	}
	for name, tc := range map[string]struct {
		pod     *corev1.Pod
		allowed int32
		members []string
	}{
		"one that allows no disruption":             {podOf("StatefulSet", "0", "a"), 0, []string{"db/0", "db/1"}},
		"one that allows it":                        {podOf("StatefulSet", "0", "a"), 1, nil},
		"a terminating pod that has no successor":   {terminating(podOf("StatefulSet", "0", "a")), 0, []string{"db/0", "db/1"}},
		"one that its ReplicaSet has replaced":      {terminating(podOf("ReplicaSet", "0", "a")), 0, nil},
		"one whose pods are all on the other Nodes": {podOf("StatefulSet", "0", "c"), 0, nil},
	} {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "pdb"}}
		budget.Spec.Selector, budget.Status.DisruptionsAllowed = &metav1.LabelSelector{}, tc.allowed
		stake, err := New(withPods(tc.pod, podOf("StatefulSet", "1", "b"), budget).Build(), "").Stake(t.Context(), "a")
		var members []string
		for _, b := range stake.Budgets {
			for _, m := range b.Members {
				members = append(members, m.Name)
			}
		}
		if err != nil || !slices.Equal(members, tc.members) {
			t.Errorf("%s: got %q, %v", name, members, err)
		}
	}
}

func TestBudgetsThatOverlapAreAtStakeWhateverTheyAllow(t *testing.T) {
	objects := []client.Object{podOf("StatefulSet", "0", "a")}
	for _, name := range []string{"one", "other"} {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: name}}
		budget.Spec.Selector, budget.Status.DisruptionsAllowed = &metav1.LabelSelector{}, 1
		objects = append(objects, budget)
	}
	if stake, err := New(withPods(objects...).Build(), "").Stake(t.Context(), "a"); err != nil || len(stake.Budgets) != 2 {
		t.Errorf("got %+v, %v", stake.Budgets, err)
	}
}

func TestASpentBudgetThatLetsUnreadyPodsGoIsAtStakeOnlyForAStatefulSet(t *testing.T) {
	for owner, want := range map[string]int{"StatefulSet": 1, "ReplicaSet": 0} {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "pdb"}}
		budget.Spec.Selector, budget.Spec.UnhealthyPodEvictionPolicy = &metav1.LabelSelector{}, new(policyv1.AlwaysAllow)
		stake, err := New(withPods(podOf(owner, "0", "a"), budget).Build(), "").Stake(t.Context(), "a")
		if err != nil || len(stake.Budgets) != want {
			t.Errorf("%s: got %+v, %v", owner, stake.Budgets, err)
		}
	}
}

package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

const (
	taintCommand  = "oc adm taint node node-1 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
	deleteCommand = "oc delete pods -A --field-selector spec.nodeName=node-1 --wait=false"
	undoCommand   = "oc adm taint node node-1 node.kubernetes.io/out-of-service-"
)

// hung is a Node that is down with a pod on it.
func (s *scene) hung() *corev1.Pod {
	s.down()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0"}, Spec: corev1.PodSpec{NodeName: "node-1"}}
	s.others = append(s.others, pod)
	return pod
}

func (s *scene) markOutOfService(effect corev1.TaintEffect) {
	s.node.Spec.Taints = append(s.node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeOutOfService, Effect: effect})
}

func (s *scene) released() {
	s.markOutOfService(corev1.TaintEffectNoSchedule)
	s.node.Annotations = map[string]string{v1alpha1.AnnotationReleased: s.node.Spec.ProviderID}
}

func offered(r Report) (commands []string) {
	for _, in := range r.Incidents {
		for _, offer := range in.TaintOffers {
			commands = append(commands, offer.Commands...)
		}
	}
	return commands
}

func TestTheTaintIsTheFirstCommand(t *testing.T) {
	s := newScene()
	s.hung()
	want := `WARNING Node is unreachable (Ready=Unknown): Machine a-1 (pool a)
  To move its workload, only once the host is really off, or its pods run twice and can corrupt their volumes:
  $ ` + taintCommand + `
  When the host is back: ` + undoCommand + `
  Why: `
	if got := s.report(t, "").Text(false); !strings.Contains(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestWhenTheTaintIsOffered(t *testing.T) {
	taint, none := []string{taintCommand}, []string(nil)
	tolerating := func(key string) func(*scene, *corev1.Pod) {
		return func(_ *scene, p *corev1.Pod) {
			p.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: "Exists"}}
		}
	}
	for name, tc := range map[string]struct {
		change func(*scene, *corev1.Pod)
		want   []string
	}{
		"it tolerates a lost Node":   {tolerating(corev1.TaintNodeUnreachable), taint},
		"it tolerates everything":    {tolerating(""), []string{taintCommand, deleteCommand}},
		"its Machine is deleted":     {func(s *scene, _ *corev1.Pod) { s.machine.DeletionTimestamp = new(ago(time.Minute)) }, taint},
		"it has no Machine":          {func(s *scene, _ *corev1.Pod) { s.machine.Name = "" }, taint},
		"a taint that evicts no pod": {func(s *scene, _ *corev1.Pod) { s.markOutOfService(corev1.TaintEffectNoSchedule) }, taint},
		"tainted already":            {func(s *scene, _ *corev1.Pod) { s.markOutOfService(corev1.TaintEffectNoExecute) }, none},
		"released by machineguard":   {func(s *scene, _ *corev1.Pod) { s.released() }, none},
		"no workload waits":          {func(_ *scene, p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, none},
		"its kubelet is alive":       {func(s *scene, _ *corev1.Pod) { s.node.Status.Conditions[0].Status = "False" }, none},
		"a control-plane Machine":    {func(s *scene, _ *corev1.Pod) { s.machine.Labels["node-role.kubernetes.io/master"] = "" }, none},
		"a control-plane Node": {func(s *scene, _ *corev1.Pod) {
			s.node.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
		}, none},
		"medik8s is at work": {func(s *scene, _ *corev1.Pod) {
			s.node.Spec.Taints = []corev1.Taint{{Key: "medik8s.io/remediation", Effect: corev1.TaintEffectNoExecute}}
		}, none},
		"its Lease moves": {func(s *scene, _ *corev1.Pod) {
			lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: "node-1"}}
			s.others = append(s.others, lease)
			s.betweenLooks = func(api client.Client) error {
				renewal := `{"spec": {"renewTime": "2030-01-02T11:59:59.000000Z"}}`
				return api.Patch(t.Context(), lease, client.RawPatch(types.MergePatchType, []byte(renewal)))
			}
		}, none},
	} {
		s := newScene()
		tc.change(s, s.hung())
		if r := s.report(t, ""); !slices.Equal(offered(r), tc.want) {
			t.Errorf("%s:\n%s", name, r.Text(false))
		}
	}
}

func TestInAnOutageTheTaintIsOfferedOnlyForANodeThatIsNamed(t *testing.T) {
	s := newScene()
	s.hung()
	for i := range 2 {
		name := fmt.Sprint("other-", i)
		m, n := s.machine.DeepCopy(), s.node.DeepCopy()
		m.Name, m.UID, m.Spec.ProviderID, m.Status.NodeRef.Name = name, types.UID(name), new("x://"+name), name
		n.Name, n.Spec.ProviderID = name, "x://"+name
		s.others = append(s.others, m, n)
	}
	says(t, s.report(t, ""), "Outage", "do not taint them", "!oc adm taint")
	says(t, s.report(t, "a"), "Outage", "!oc adm taint")
	says(t, s.report(t, "node-1"), "Outage", taintCommand)
}

func TestATaintByHandIsToBeRemoved(t *testing.T) {
	s := newScene()
	s.down()
	s.markOutOfService(corev1.TaintEffectNoExecute)
	says(t, s.report(t, ""), "when its host is back, remove the taint: "+undoCommand)
	for _, status := range []corev1.ConditionStatus{"True", "False"} {
		s.node.Status.Conditions[0].Status = status
		says(t, s.report(t, ""), "WARNING Node is back, but still has the out-of-service taint", "$ "+undoCommand)
	}
	s.machine.Annotations = map[string]string{"machine.openshift.io/instance-state": "SHUTOFF"}
	says(t, s.report(t, ""), "Node is back", "$ "+undoCommand, "SHUTOFF")
	s = newScene()
	s.released()
	says(t, s.report(t, ""), "!"+undoCommand)
}

package status

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/install"
)

func (s *scene) on(platform string) {
	s.node.Spec.ProviderID = platform + ":///1"
	s.machine.Spec.ProviderID = &s.node.Spec.ProviderID
}

// fenced is a hung host on OpenStack, with a fence that began a minute ago and has been at a step for half of that.
func (s *scene) fenced(step v1alpha1.FenceStep) *v1alpha1.Repair {
	s.hung()
	s.on("openstack")
	s.policy.Spec.Repair.FenceAfter = "30s"
	r := &v1alpha1.Repair{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "fence", CreationTimestamp: ago(time.Minute)}}
	r.Spec = v1alpha1.RepairSpec{
		Action: v1alpha1.ActionFence, Reason: string(decide.NodeSilent), ProviderID: s.node.Spec.ProviderID,
		Machine: v1alpha1.Reference{Name: "a-1", UID: "1"}, Silence: &v1alpha1.Silence{BootID: "old"},
	}
	r.Status.Outcome = v1alpha1.OutcomePending
	r.Status.Fence = v1alpha1.FenceProgress{Step: step, Since: new(ago(30 * time.Second)), Requests: 1}
	if step != v1alpha1.FenceSwitchingOff {
		r.Status.Outcome, r.Status.ExecutedAt = v1alpha1.OutcomeExecuted, &metav1.MicroTime{Time: now.Add(-30 * time.Second)}
	}
	s.others = append(s.others, r)
	return r
}

func TestAFenceUnderWay(t *testing.T) {
	for step, want := range map[v1alpha1.FenceStep][]string{
		v1alpha1.FenceSwitchingOff: {"for the cloud to confirm", "released only once", "then switched on again", "os_shutdown_timeout"},
		v1alpha1.FenceOff:          {"that its instance was off", "then switched on again", "!os_shutdown_timeout"},
		v1alpha1.FenceSwitchingOn:  {"switching its instance on again", "takes its taint off"},
		v1alpha1.FenceBooting:      {"was on again at", "repair.rebootGrace"},
	} {
		t.Run(string(step), func(t *testing.T) {
			s := newScene()
			s.fenced(step)
			s.check("a", "", "")
			s.installation.GuardsDeletes = true
			s.node.Status.Conditions[0].LastTransitionTime = ago(2 * time.Hour)
			s.machine.Annotations = map[string]string{"machine.openshift.io/instance-state": "SHUTOFF"}
			s.volumeAttachment()
			for _, name := range []string{"", "a-1"} {
				r := s.report(t, name)
				says(t, r, want...)
				says(t, r, "WARNING Being fenced: Machine a-1", "waiting (Fencing)", "delete-while-fenced", ", "+string(step),
					"!oc adm taint", "!delete machine", "!approve", "!is deleted", "!until someone starts it")
			}
		})
	}
}

func (s *scene) volumeAttachment() {
	s.add(`{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: v}, spec: {nodeName: node-1}}`)
}

func TestWhatIsSaidOfFences(t *testing.T) {
	reports := func(s *scene, reason decide.Reason) {
		s.reports(v1alpha1.Hold{Kind: "Machine", Name: "a-1", Reason: string(reason), Message: "the leader's words"})
	}
	silent := func(s *scene, platform string, fenceAfter v1alpha1.Timeout) {
		s.hung()
		s.on(platform)
		s.policy.Spec.Repair.FenceAfter = fenceAfter
	}
	for name, tc := range map[string]struct {
		change func(*scene)
		want   []string
	}{
		"before Ready=Unknown": {func(s *scene) {
			s.fenced(v1alpha1.FenceSwitchingOff)
			s.node.Status.Conditions[0].Status = "True"
		}, []string{"Being fenced", "!Nothing is stuck"}},
		"before the stop is sent": {func(s *scene) {
			s.fenced(v1alpha1.FenceSwitchingOff).Status.Fence = v1alpha1.FenceProgress{}
		}, []string{"Being fenced", "!given up", "!oc adm taint"}},
		"unconfirmed": {func(s *scene) {
			s.fenced(v1alpha1.FenceSwitchingOff).CreationTimestamp = ago(5 * time.Minute)
		}, []string{"held (FenceUnconfirmed)", "check its hypervisor", taintCommand}},
		"with no leader": {func(s *scene) {
			s.fenced(v1alpha1.FenceSwitchingOff)
			s.installation = install.Report{NoLeader: "nobody holds it"}
		}, []string{taintCommand, "!then switched on again"}},
		"found off": {func(s *scene) {
			s.fenced(v1alpha1.FenceOff).Spec.Reason = string(decide.InstanceOff)
		}, []string{"found its instance off", "stays off until someone starts it", "!switched on again"}},
		"found off, and started by a person": {func(s *scene) {
			s.fenced(v1alpha1.FenceBooting).Spec.Reason = string(decide.InstanceOff)
		}, []string{"someone had switched it on", "!machineguard fenced it"}},
		"silent again": {func(s *scene) {
			s.fenced(v1alpha1.FenceSwitchingOff).Spec.Reason = string(decide.SilentAgain)
		}, []string{"the Machine is then replaced", "!is kept", "!oc adm taint"}},
		"its Machine is deleted": {func(s *scene) {
			s.fenced(v1alpha1.FenceSwitchingOff)
			s.machine.DeletionTimestamp = new(ago(time.Minute))
		}, []string{"is fencing it", "!switched on again"}},
		"a slow stop on OpenStack": {func(s *scene) {
			s.fenced(v1alpha1.FenceBack).CreationTimestamp = ago(92 * time.Second)
			s.node.Status.Conditions[0].Status = "True"
		}, []string{"Nothing is stuck", "Executed, Back", "os_shutdown_timeout"}},
		"a stop on AWS": {func(s *scene) {
			r := s.fenced(v1alpha1.FenceSwitchingOff)
			s.on("aws")
			r.Spec.ProviderID = s.node.Spec.ProviderID
		}, []string{"Being fenced", "!os_shutdown_timeout"}},
		"about to be fenced": {func(s *scene) { silent(s, "aws", "30s") }, []string{"waiting (Fencing)", "!oc adm taint", "!NotKnownLost"}},
		"a refused stop": {func(s *scene) {
			silent(s, "aws", "30s")
			reports(s, decide.ActionFailed)
		}, []string{"held (ActionFailed): the leader's words", taintCommand}},
		"a spot instance": {func(s *scene) {
			silent(s, "aws", "30s")
			reports(s, decide.UnsafeOnPlatform)
		}, []string{"held (UnsafeOnPlatform): the leader's words", taintCommand, "!waiting (Fencing)"}},
		"the cloud does not answer": {func(s *scene) {
			silent(s, "aws", "30s")
			reports(s, decide.NotKnownLost)
		}, []string{"held (NotKnownLost): the leader's words", taintCommand}},
		"cordoned": {func(s *scene) {
			silent(s, "aws", "30s")
			s.node.Spec.Unschedulable = true
		}, []string{"held (Maintenance)", "machineguard.io/approve", taintCommand}},
		"no cloud": {func(s *scene) {
			s.reports(v1alpha1.Hold{Kind: "GuardPolicy", Name: "cluster", Reason: string(decide.ReleaseNotPermitted), Message: "no --cloud"})
		}, []string{"ReleaseNotPermitted: GuardPolicy cluster", "no --cloud"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			tc.change(s)
			says(t, s.report(t, ""), tc.want...)
		})
	}
}

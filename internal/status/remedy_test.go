package status

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/install"
)

const (
	annotateCheck   = "oc -n ns annotate machinehealthcheck.machine.openshift.io/"
	annotateMachine = "oc annotate --overwrite -n ns machine.machine.openshift.io/a-1 "
	paused          = `annotations: {cluster.x-k8s.io/paused: ""},`
)

// outage has three more Machines like the first, which is down.
func (s *scene) outage() {
	s.down()
	for _, name := range []string{"b", "c", "d"} {
		m, n := s.machine.DeepCopy(), s.node.DeepCopy()
		m.Name, m.UID, m.Spec.ProviderID, m.Status.NodeRef.Name = name, types.UID(name), new("x://"+name), name
		n.Name, n.Spec.ProviderID = name, "x://"+name
		s.others = append(s.others, m, n)
	}
}

func TestTheCommandThatHelpsComesFirstWithItsUndoing(t *testing.T) {
	const never = ""
	for name, tc := range map[string]struct {
		change      func(*scene)
		first, undo string
	}{
		"a hung host": {func(s *scene) { s.hung() }, taintCommand, undoCommand},
		"a lost zone": {func(s *scene) {
			s.outage()
			s.check("w", "", "")
		}, annotateCheck + "w cluster.x-k8s.io/paused=", annotateCheck + "w cluster.x-k8s.io/paused-"},
		"a fence that waits for a person": {func(s *scene) {
			s.hung()
			s.on("aws")
			s.policy.Spec.Repair.FenceAfter, s.node.Spec.Unschedulable = "30s", true
		}, annotateMachine + "machineguard.io/approve='REASON'", annotateMachine + "machineguard.io/approve-"},
		"Observe mode": {func(s *scene) {
			s.failed("x")
			s.policy.Spec.Repair.Mode = v1alpha1.RepairObserve
		}, annotateMachine + "machineguard.io/approve='REASON'", annotateMachine + "machineguard.io/approve-"},
		"a taint that was left": {func(s *scene) { s.markOutOfService(corev1.TaintEffectNoExecute) }, undoCommand, taintCommand},
		"the autoscaler's taint": {func(s *scene) { s.scaledDown(time.Hour) },
			"oc adm taint node node-1 " + taintScaleDown + "-", "oc adm taint node node-1 " + taintScaleDown + "=1893582000:NoSchedule"},
		"a cordon":      {func(s *scene) { s.node.Spec.Unschedulable = true }, "oc adm uncordon node-1", "oc adm cordon node-1"},
		"a pending CSR": {func(s *scene) { s.csr("csr-1", toJoin, "node-1", time.Hour) }, "oc adm certificate approve csr-1", never},
		"a deleted Node": {func(s *scene) {
			s.node.Name = ""
			s.volumeAttachment()
		}, "oc delete --wait=false volumeattachment/v", never},
		"nothing will replace it": {func(s *scene) {
			s.failed("x")
			s.installation = install.Report{Summary: install.NotInstalled}
		}, "oc -n ns delete machine.machine.openshift.io/a-1", never},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			tc.change(s)
			r := s.report(t, "")
			want := "(this cannot be undone): $ " + tc.first
			if tc.undo != never {
				want = ": " + tc.undo
			}
			top, _, _ := strings.Cut(strings.Join(strings.Fields(r.Text(false)), " "), " Why: ")
			if _, commands, _ := strings.Cut(top, "$ "); !strings.HasPrefix(commands, tc.first) || !strings.Contains(top, want) {
				t.Errorf("want %q first, and %q, in:\n%s", tc.first, want, r.Text(false))
			}
			if got := r.Incidents[0].Remedies[0]; got.Commands[0] != tc.first || got.Undo != tc.undo {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestWhatIsNotOfferedFirst(t *testing.T) {
	s := newScene()
	s.outage()
	s.deleting(time.Minute)
	s.policy.Spec.Repair.Storm.MinNodes = new(int32(3))
	screen := s.report(t, "a-1").Text(false)
	if approval := strings.Index(screen, "To lift the hold Storm"); approval < strings.Index(screen, "Next:") {
		t.Errorf("an approval is the last resort in a storm:\n%s", screen)
	}
	if !strings.Contains(strings.Join(strings.Fields(screen), " "), "accepts any loss of local data") {
		t.Errorf("the approval does not say what else it lifts:\n%s", screen)
	}
	expectSayings(t, map[string]saying{
		"machineguard replaces it": {func(s *scene) { s.failed("x") }, []string{"!delete machine"}},
		"its Node is alive": {func(s *scene) {
			s.machine.Status.Phase, s.installation = new("Failed"), install.Report{Summary: install.NotInstalled}
		}, []string{"!delete machine"}},
		"an upgrade cordoned it": {func(s *scene) { s.updating(time.Hour, "drain-2") }, []string{"!uncordon"}},
		"its name is no name": {func(s *scene) {
			s.failed("x")
			s.machine.Name, s.policy.Spec.Repair.Mode = "a; reboot", v1alpha1.RepairObserve
		}, []string{"held (ObserveMode)", "!/a; reboot machineguard.io"}},
	})
}

func TestEveryCheckThatWouldDeleteIsPaused(t *testing.T) {
	s := newScene()
	s.outage()
	s.others[0].(*machinev1.Machine).Labels["pool"] = "b"
	s.check("one", "", "")
	s.add(`{apiVersion: machine.openshift.io/v1beta1, kind: MachineHealthCheck, metadata: {namespace: ns, name: two},
		spec: {selector: {matchLabels: {pool: b}}, unhealthyConditions: [{type: Ready, status: Unknown, timeout: 65m}]}}`)
	r := s.report(t, "")
	says(t, r, "$ "+annotateCheck+"one cluster.x-k8s.io/paused=", "$ "+annotateCheck+"two cluster.x-k8s.io/paused=")
	if in := r.Incidents[0]; len(in.Remedies) != 2 || !strings.HasSuffix(in.Command, "paused=") {
		t.Errorf("got %+v", in)
	}
}

func TestAForgottenPauseStandsOut(t *testing.T) {
	const resume = "$ " + annotateCheck + "w cluster.x-k8s.io/paused-"
	const threeDaysAgo = `managedFields: [{manager: kubectl-annotate, operation: Update, apiVersion: machine.openshift.io/v1beta1,
		time: "2029-12-30T12:00:00Z", fieldsType: FieldsV1, fieldsV1: {"f:metadata": {"f:annotations": {"f:cluster.x-k8s.io/paused": {}}}}}],`
	s := newScene()
	s.check("w", paused+threeDaysAgo, "")
	for _, name := range []string{"", "a", "a-1"} {
		says(t, s.report(t, name), "WARNING Health check is PAUSED", "MachineHealthCheck w", "(3 days)", "may have been forgotten", resume)
	}
	says(t, s.report(t, ""), "Nothing is stuck")
	s.down()
	says(t, s.report(t, ""), "once its unhealthy Machines are back", resume, "!forgotten", "!Nothing is stuck")

	s = gathered()
	s.check("w", paused, "")
	says(t, s.reportFiles(t, nil), "is PAUSED", resume, "!at least since")

	s = newScene()
	s.policy.Annotations = map[string]string{v1alpha1.AnnotationHandsOffUntil: "2030-01-02T13:00:00Z"}
	says(t, s.report(t, ""), "NOTHING IS REPAIRED", "!PAUSED")
	s.policy.Annotations[v1alpha1.AnnotationHandsOffUntil] = "after lunch"
	says(t, s.report(t, ""), "Repairs are PAUSED", "$ oc annotate guardpolicy/cluster machineguard.io/hands-off-until-", "-until=after lunch'")
	s.policy.Annotations = map[string]string{v1alpha1.AnnotationHandsOff: ""}
	says(t, s.report(t, ""), "Repairs are PAUSED", "$ oc annotate guardpolicy/cluster machineguard.io/hands-off-")
}

func TestEveryHoldShowsUnderItsFamily(t *testing.T) {
	for _, family := range decide.HoldFamilies {
		for _, reason := range family.Reasons {
			s := newScene()
			s.failed("x")
			s.reports(v1alpha1.Hold{Kind: "Machine", Name: "a-1", Reason: string(reason), Message: "the leader's words"})
			r := s.report(t, "")
			says(t, r, "Hold: "+strings.ToLower(family.Title)+" ("+string(reason)+")", "held ("+string(reason)+")")
			troubled, err := json.Marshal(r.Troubled)
			if err != nil || !strings.Contains(string(troubled), `"family":"`+string(family.Family)+`"`) {
				t.Errorf("%s: got %s, %v", reason, troubled, err)
			}
			if got := r.Incidents[0].Holds; len(got) != 1 || got[0].Family != family.Family || !slices.Equal(got[0].Reasons, []decide.Reason{reason}) {
				t.Errorf("%s: got %+v", reason, got)
			}
		}
	}
	s := newScene()
	s.down()
	if r := s.report(t, ""); r.Troubled[0].Family != decide.FamilyFix {
		t.Errorf("a hold of status's own: %+v", r.Troubled)
	}
	s = newScene()
	s.failed("x")
	says(t, s.report(t, ""), "is due", "!Hold:")
}

package status

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/install"
)

func TestText(t *testing.T) {
	s := newScene()
	s.failed("no\x1b[2Jimage")
	s.check("mhc", "", `maxUnhealthy: "40%",`)
	want := `machineguard: installed. Admission mode Enforce, repair mode Act.

WARNING The provider has given up: Machine a-1 (pool a)
  Why:  the provider says "no\x1b[2Jimage"
  Next: MachineHealthCheck mhc will not act: 1 of its 1 Machines count as unhealthy, and it stops above 0
        machineguard: DeleteMachine is due (MachineFailed): its phase is Failed; no Node has its instance id; error
          "no\x1b[2Jimage"
  $ oc -n ns describe machine.machine.openshift.io/a-1

POOL  READY  HEALTH CHECKS
a     0/1    mhc

HEALTH CHECK  MACHINES  UNHEALTHY  STOPS ABOVE  STATE           COUNTED
mhc           1         1          0 (40%)      ShortCircuited  a-1 (Failed)

Finding: MachineHealthCheck mhc: never-remediates (Deny)
`
	if diff := cmp.Diff(want, s.report(t, "").Text(false)); diff != "" {
		t.Error(diff)
	}
}

func TestWhatIsSaid(t *testing.T) {
	backoff := v1alpha1.Hold{Kind: "Machine", Name: "a-1", Reason: "Backoff", Message: "too soon"}
	for name, tc := range map[string]struct {
		change func(*scene)
		want   []string
	}{
		"healthy":           {func(*scene) {}, []string{"Nothing is stuck: 1 Machine", "!POOL"}},
		"linked by address": {func(s *scene) { s.node.Spec.ProviderID, s.machine.Spec.ProviderID = "", nil }, []string{"Nothing is stuck"}},
		"not installed": {func(s *scene) { s.failed("x"); s.installation = install.Report{Summary: install.NotInstalled} },
			[]string{"!mode", "is not installed, so it does nothing. If it ran: DeleteMachine is due"}},
		"no leader":                   {func(s *scene) { s.failed("x"); s.reports(backoff); s.installation.NoLeader = "nobody holds it" }, []string{"NO REPLICA LEADS", "!Backoff"}},
		"the controller knows better": {func(s *scene) { s.failed("x"); s.reports(backoff) }, []string{"machineguard reports: held (Backoff): too soon", "!is due"}},
		"its hold has ended": {func(s *scene) {
			s.failed("x")
			s.reports(v1alpha1.Hold{Kind: "Machine", Name: "a-1", Reason: "Backoff", Until: new(ago(time.Second))})
		}, []string{"is due", "!Backoff"}},
		"a replacement loop": {func(s *scene) {
			s.reports(v1alpha1.Hold{Kind: "MachineSet", Name: "a", Reason: "ReplacementLoop", Message: "again and again"})
		}, []string{"ReplacementLoop: MachineSet a", "again and again"}},
		"Failed but alive": {func(s *scene) { s.machine.Status.Phase = new("Failed"); s.check("it's", "", "") },
			[]string{"CRITICAL Phase is Failed, but the Node is alive", "will delete it now", `'machinehealthcheck.machine.openshift.io/it'\''s'`}},
		"the control plane": {func(s *scene) { s.down(); s.machine.Labels["node-role.kubernetes.io/master"] = "" },
			[]string{"CRITICAL Node is unreachable (Ready=Unknown), control plane included"}},
		"Act mode rechecks":   {func(s *scene) { s.down() }, []string{"NotKnownLost", "!recheck"}},
		"a Node that is gone": {func(s *scene) { s.node.Name = "" }, []string{"Node node-1 no longer exists"}},
		"disk pressure": {func(s *scene) {
			s.node.Status.Conditions = append(s.node.Status.Conditions, corev1.NodeCondition{Type: "DiskPressure", Status: "True", Reason: "Full"})
		}, []string{"Ready but impaired", "DiskPressure=True", "Full"}},
		"a leftover taint":      {func(s *scene) { s.taint("kubevirt.io/drain", "") }, []string{"still has the taint"}},
		"cordoned":              {func(s *scene) { s.node.Spec.Unschedulable = true }, []string{"NOTICE Node is cordoned"}},
		"never joins":           {func(s *scene) { s.unjoined() }, []string{"No Node has joined", "no CSR of its kubelet is pending", "x://1"}},
		"may take long to join": {func(s *scene) { s.unjoined(); s.policy.Spec.Repair.JoinTimeout = "2h" }, []string{"NOTICE", "!No Node has joined"}},
		"never taken up":        {func(s *scene) { s.unjoined(); s.machine.Status.Phase = nil }, []string{"has not taken it up"}},
		"another Machine's Event": {func(s *scene) {
			s.unjoined()
			s.add(`{apiVersion: v1, kind: Event, metadata: {namespace: ns, name: e}, involvedObject: {kind: Machine, name: a-1, uid: old}, reason: FailedCreate}`)
		}, []string{"!FailedCreate"}},
		"OpenStack's Event, behind an ordinary wait": {func(s *scene) {
			s.unjoined()
			const event = `{apiVersion: v1, kind: Event, metadata: {namespace: ns, name: %s}, involvedObject: {kind: Machine, name: a-1}, reason: %s, message: %q}`
			s.add(event, "e1", "FailedUpdate", "requeue in: 20s")
			s.add(event, "e2", "FailedCreateServer", "no quota")
		}, []string{"cannot create the instance", "no quota", "x://1", "!requeue"}},
		"a preDrain hook": {func(s *scene) {
			s.machine.DeletionTimestamp, s.machine.Spec.LifecycleHooks.PreDrain = new(ago(time.Hour)), []machinev1.LifecycleHook{{Name: "Etcd", Owner: "etcd-operator"}}
		}, []string{"waits for a lifecycle hook", "Etcd is for its owner, etcd-operator"}},
		"a short pool": {func(s *scene) { s.set.Spec.Replicas = new(int32(3)) }, []string{"2 of its 3 Machines have not been created"}},
		"no stock controllers": {func(s *scene) {
			s.add(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: ns, name: machine-api-controllers}}`)
		}, []string{"CRITICAL The stock controllers are down"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			tc.change(s)
			says(t, s.report(t, ""), tc.want...)
		})
	}
}

func TestForecast(t *testing.T) {
	const reboots = "annotations: {machine.openshift.io/remediation-strategy: external-baremetal},"
	const template = "remediationTemplate: {name: x},"
	soon := now.Add(5 * time.Minute)
	for name, tc := range map[string]struct {
		change func(*scene)
		want   Forecast
	}{
		"no check":                   {func(s *scene) { s.down() }, Forecast{Outcome: assess.NotCovered}},
		"one of two acts":            {func(s *scene) { s.down(); s.check("a", "", "maxUnhealthy: 0,"); s.check("b", "", "") }, Forecast{assess.Deletes, "b", soon}},
		"never joined":               {func(s *scene) { s.unjoined(); s.check("a", "", "nodeStartupTimeout: 6m,") }, Forecast{assess.Deletes, "a", soon}},
		"no startup timeout":         {func(s *scene) { s.unjoined(); s.check("a", "", `nodeStartupTimeout: "0",`) }, Forecast{Outcome: assess.NotWatched, Check: "a"}},
		"rebooted":                   {func(s *scene) { s.down(); s.check("a", reboots, "") }, Forecast{assess.Remediates, "a", soon}},
		"Failed is not rebooted":     {func(s *scene) { s.failed("x"); s.check("a", reboots, "") }, Forecast{assess.Deletes, "a", now}},
		"a template takes even that": {func(s *scene) { s.failed("x"); s.check("a", "", template) }, Forecast{assess.Remediates, "a", now}},
		"an undecodable check":       {func(s *scene) { s.down(); s.check("a", "", `nodeStartupTimeout: "1h 30m",`) }, Forecast{Outcome: assess.Unpredictable, Check: "a"}},
	} {
		s := newScene()
		tc.change(s)
		if diff := cmp.Diff(&tc.want, s.report(t, "").Troubled[0].Stock); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestTheForecastKnowsOfTheDeleteGuard(t *testing.T) {
	s := newScene()
	s.check("a", "", "maxUnhealthy: 2,")
	s.machine.Status.Phase = new("Failed")
	s.machine.Status.Conditions = []machinev1.Condition{{Type: "InstanceExists", Status: "False", Reason: "InstanceMissing", LastTransitionTime: ago(time.Minute)}}
	says(t, s.report(t, ""), "MachineHealthCheck a will delete it now", "!refuses")
	s.installation.GuardsDeletes = true
	says(t, s.report(t, ""), "!will delete it", "refuses that deletion (delete-node-alive)", "1 of the 2 that the check allows", "delete machine.machine.openshift.io/a-1")
	s.policy.Spec.Repair.Mode = v1alpha1.RepairObserve
	says(t, s.report(t, ""), "refuses that deletion (delete-node-alive)")
	s.policy.Spec.Admission.Mode = v1alpha1.AdmissionWarn
	says(t, s.report(t, ""), "will delete it now", "!refuses")
}

func TestAHoldThatAnApprovalLiftsGivesItsCommand(t *testing.T) {
	const approve = "$ oc annotate --overwrite -n ns machine.machine.openshift.io/a-1 machineguard.io/approve='REASON'"
	s := newScene()
	s.failed("x")
	says(t, s.report(t, ""), "is due", "!approve")
	s.policy.Spec.Repair.Mode = v1alpha1.RepairObserve
	says(t, s.report(t, ""), "held (ObserveMode)", approve)
	s.machine.Annotations = map[string]string{v1alpha1.AnnotationHandsOff: ""}
	says(t, s.report(t, ""), "held (HandsOff)", "!approve")

	s = newScene()
	s.installation.GuardsDeletes, s.policy.Spec.Repair.HealthCheckDeletes = true, v1alpha1.DeletesRefuse
	s.down()
	s.check("a", "", "")
	says(t, s.report(t, ""), "delete-needs-approval", "!approve=")
	s.node.Status.Conditions[0].LastTransitionTime = ago(2 * time.Hour)
	says(t, s.report(t, ""), "delete-needs-approval", approve)
}

func TestEntriesWaiversAndAPauseShow(t *testing.T) {
	s := newScene()
	says(t, s.report(t, "a"), "!POLICY ENTRY", "!Waiver", "!NOTHING IS REPAIRED")
	entry := func(name, pool string) v1alpha1.PoolPolicy {
		return v1alpha1.PoolPolicy{Name: name, Selector: v1alpha1.PoolSelector{MatchLabels: map[string]v1alpha1.LabelValue{"pool": v1alpha1.LabelValue(pool)}}}
	}
	s.policy.Spec.Pools = []v1alpha1.PoolPolicy{entry("other", "b"), entry("first", "a"), entry("second", "a")}
	const waiver = `annotations: {machineguard.io/waive: "never-remediates, hasty-timeout", machineguard.io/waive-reason: "OPS-7\e"},`
	s.check("needed", waiver, `maxUnhealthy: "40%",`)
	s.check("idle", waiver, "maxUnhealthy: 1,")
	says(t, s.report(t, ""), `Waiver: MachineHealthCheck needed waives never-remediates: "OPS-7\x1b"`, "!idle waives")
	says(t, s.report(t, "a"), "POLICY ENTRY a 1/1 idle, needed first HEALTH CHECK")
	var unused int
	for _, f := range s.report(t, "").Findings {
		if f.Rule == "unused-pool-entry" {
			unused++
		}
	}
	if unused != 2 {
		t.Errorf("%d entries are reported as unused", unused)
	}
	s.policy.Annotations = map[string]string{v1alpha1.AnnotationHandsOffUntil: "2030-01-02T12:00:01Z"}
	says(t, s.report(t, ""), "NOTHING IS REPAIRED: the GuardPolicy has the annotation machineguard.io/hands-off-until=2030-01-02T12:00:01Z")
	s.policy.Annotations[v1alpha1.AnnotationHandsOffUntil] = "2030-01-02T12:00:00Z"
	says(t, s.report(t, ""), "!NOTHING IS REPAIRED")
}

func TestAStoredValueIsNotCalledOmitted(t *testing.T) {
	s := newScene()
	s.check("a", "", `maxUnhealthy: "100%",`)
	says(t, s.report(t, "a"), `"100%" is above the limit`, "!omitted")
}

func TestNames(t *testing.T) {
	s := newScene()
	s.add(`{apiVersion: machineguard.io/v1alpha1, kind: Repair, metadata: {namespace: ns, name: r}, spec: {action: DeleteMachine, machine: {name: a-old}}}`)
	says(t, s.report(t, "a-1"), "Machine a-1 is not lost")
	says(t, s.report(t, "a-old"), "Machine a-old is gone")
	s.down()
	for _, name := range []string{"a-1", "a", "node-1"} {
		r := s.report(t, name)
		says(t, r, "Node is unreachable", "held (NotKnownLost): "+r.Troubled[0].Message)
	}
	if _, err := s.read(t, "typo"); err == nil || !strings.Contains(err.Error(), `no Machine "typo"`) {
		t.Errorf("got %v", err)
	}
}

func TestWhatOnlyTheControllerKnows(t *testing.T) {
	s := newScene()
	s.failed("x")
	s.reports(v1alpha1.Hold{Kind: "Machine", Name: "a-1", Reason: string(decide.ActionFailed), Message: "a\x1b[31m webhook said no"})
	r := s.report(t, "")
	if got := r.Troubled[0]; got.State != decide.Held || got.Reason != decide.ActionFailed || got.Action != "" {
		t.Errorf("in place of an action: %+v", got)
	}
	says(t, r, "!\x1b", "webhook said no")
	s.machine.Annotations = map[string]string{v1alpha1.AnnotationHandsOff: ""}
	if got := s.report(t, "").Troubled[0]; got.Reason != decide.HandsOff || got.Reported == nil {
		t.Errorf("beside a hold of our own: %+v", got)
	}
}

func TestAFreshLossIsNotDueYet(t *testing.T) {
	s := newScene()
	s.failed("x")
	s.machine.Status.Conditions = []machinev1.Condition{{Type: "InstanceExists", Status: "False", Reason: "InstanceMissing", LastTransitionTime: ago(4 * time.Second)}}
	if got := s.report(t, "").Troubled[0]; got.State != decide.Waiting || !got.Until.Equal(now.Add(6*time.Second)) {
		t.Errorf("got %+v", got)
	}
}

func TestWordsAreCutToFitAScreen(t *testing.T) {
	long := []string{strings.Repeat("word ", 200)}
	in := Incident{Severity: Warning, Headline: "cause", Facts: long, Next: long, Command: "oc get nodes"}
	r := Report{Incidents: []Incident{in, in, in}}
	if got := r.Text(false); strings.Count(got, "\n") > screenRows || strings.Count(got, "$ oc get nodes") != 3 {
		t.Errorf("got\n%s", got)
	}
	if got := strings.Count(r.Text(true), "word"); got != 1200 {
		t.Errorf("--all shows %d words", got)
	}
}

func TestACommandKeepsItsWords(t *testing.T) {
	const word = "it's $HOME; `x` *"
	if out, err := exec.CommandContext(t.Context(), "sh", "-c", command("printf", "%s", word)).Output(); err != nil || string(out) != word {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestWorkersDownInEveryZoneAreOneOutage(t *testing.T) {
	s := newScene()
	s.down()
	s.check("workers", "", "")
	for _, zone := range []string{"a", "b", "c"} {
		m, n := s.machine.DeepCopy(), s.node.DeepCopy()
		m.Name, m.UID, m.Spec.ProviderID, m.Status.NodeRef.Name = zone, types.UID(zone), new("x://"+zone), zone
		m.Labels["machine.openshift.io/zone"] = zone
		n.Name, n.Spec.ProviderID = zone, "x://"+zone
		s.others = append(s.others, m, n)
	}
	s.machine.Name, s.node.Name = "", ""
	r := s.report(t, "")
	if len(r.Incidents) != 1 || r.Incidents[0].Cause != Outage || r.Incidents[0].Severity != Critical {
		t.Errorf("got %+v", r.Incidents)
	}
	says(t, r, "3 of 3 workers", "cluster.x-k8s.io/paused")
}

func TestACheckOverItsBudgetHasOneForecast(t *testing.T) {
	s := newScene()
	s.down()
	s.check("workers", "", "maxUnhealthy: 40%,")
	says(t, s.report(t, ""), "workers will not act", "!it is up to")
}

func TestANodeThatReturnsAfterItsSkippedDrainIsCritical(t *testing.T) {
	s := newScene()
	s.drained(time.Minute)
	s.machine.Annotations = map[string]string{"machine.openshift.io/exclude-node-draining": "machineguard"}
	s.add(`{apiVersion: machineguard.io/v1alpha1, kind: Repair, metadata: {namespace: ns, name: r},
  spec: {action: SkipDrain, reason: NodeDown, providerID: "x://1"}, status: {outcome: Executed}}`)
	says(t, s.report(t, ""), "CRITICAL Node has returned", "can no longer be taken back", "oc adm drain node-1")
}

func TestAMaintenanceWindowShows(t *testing.T) {
	s := newScene()
	s.down()
	s.check("a", "", "")
	s.installation.GuardsDeletes = true
	s.machine.Annotations = map[string]string{v1alpha1.AnnotationHandsOffUntil: "2030-01-02T18:00:00Z"}
	says(t, s.report(t, ""), "(delete-in-maintenance)", "hands-off-until=2030-01-02T18:00:00Z")
}

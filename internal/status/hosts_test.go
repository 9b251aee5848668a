package status

import (
	"testing"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/install"
)

const (
	hostIsOn   = "poweredOn: true,"
	hostIsOff  = "poweredOn: false,"
	bmcFails   = hostIsOn + `errorType: power management error, errorMessage: "the BMC is silent\e[2J",`
	ourReboot  = `reboot.metal3.io/machineguard: '{"mode":"hard"}'`
	powerItOn  = "$ oc -n ns annotate baremetalhost/rack-1 reboot.metal3.io/machineguard-"
	cycledByUs = "machineguard is power-cycling its BareMetalHost rack-1"
)

// onMetal gives the Machine a provisioned host. spec and status are further fields, each with a comma after it.
func (s *scene) onMetal(annotations, spec, status string) {
	s.on("baremetalhost")
	s.machine.Annotations = map[string]string{"metal3.io/BareMetalHost": "ns/rack-1"}
	s.add(`{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {namespace: ns, name: rack-1, annotations: {%s}},
		spec: {%s bootMode: UEFI}, status: {%s provisioning: {state: provisioned}}}`, annotations, spec, status)
}

func TestWhatAHostSaysLiveAndInFiles(t *testing.T) {
	hungOn := func(annotations, spec, status string) func(*scene) {
		return func(s *scene) {
			s.hung()
			s.onMetal(annotations, spec, status)
		}
	}
	const theirs = `reboot.metal3.io/metal3-remediation-1: ""`
	for name, tc := range map[string]saying{
		"a healthy host": {func(s *scene) { s.onMetal("", "online: true,", hostIsOn) }, []string{"Nothing is stuck", "!rack-1"}},
		"an error under a Ready Node": {func(s *scene) { s.onMetal("", "", bmcFails) },
			[]string{"NOTICE BareMetalHost reports an error", `"the BMC is silent\x1b[2J" (power management error)`, "describe baremetalhost/rack-1"}},
		"an error in a pool that fences": {func(s *scene) {
			s.onMetal("", "", bmcFails)
			s.policy.Spec.Repair.FenceAfter = "30s"
		}, []string{"WARNING BareMetalHost reports an error"}},
		"an error under a hung host": {hungOn("", "", bmcFails), []string{"Node is unreachable", "the BMC is silent", taintCommand}},
		"our power cycle":            {hungOn(ourReboot, "", hostIsOff), []string{"Host is being power-cycled", cycledByUs, "last reported off"}},
		"another's": {hungOn(theirs, "", hostIsOn),
			[]string{"Host is being power-cycled", "someone else", "reboot.metal3.io/metal3-remediation-1", "reported on", "!oc adm taint"}},
		"another's, which cannot end": {hungOn(theirs, "", bmcFails), []string{"someone else", "the BMC is silent", taintCommand}},
		"another's, which deleted the Node": {func(s *scene) {
			hungOn(theirs, "", hostIsOff)(s)
			s.node.Name = ""
		}, []string{"Host is being power-cycled", "!restarting its kubelet", "!--force"}},
		"a reboot under a Ready Node": {func(s *scene) { s.onMetal(`reboot.metal3.io: ""`, "", hostIsOn) }, []string{"someone else is rebooting"}},
		"a detached host": {hungOn(theirs+`, baremetalhost.metal3.io/detached: ""`, "", hostIsOn),
			[]string{"Node is unreachable", "nothing in the cluster can switch it", taintCommand, "!power-cycl", "!fenceAfter"}},
		"switched off by a person": {hungOn("", "online: false,", hostIsOff), []string{"spec.online false; it was last reported off", taintCommand}},
		"the next Machine's host": {hungOn(ourReboot, "consumerRef: {name: a-2},", bmcFails),
			[]string{"now belongs to Machine a-2", "!BMC is silent", "!power-cycl"}},
		"a host that is gone": {func(s *scene) {
			hungOn("", "", "")(s)
			s.machine.Annotations["metal3.io/BareMetalHost"] = "ns/rack-2"
		}, []string{"rack-2 does not exist"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := gathered()
			tc.change(s)
			says(t, s.report(t, ""), tc.want...)
			says(t, s.reportFiles(t, nil), tc.want...)
		})
	}
}

func TestOurRebootAnnotationIsLeftToItsFence(t *testing.T) {
	s := gathered()
	s.hung()
	s.onMetal(ourReboot, "", hostIsOff)
	says(t, s.report(t, ""), powerItOn, `'reboot.metal3.io/machineguard={"mode":"hard"}'`)
	// A must-gather has no Repairs, so the fence may well be running.
	says(t, s.reportFiles(t, nil), cycledByUs, "!"+powerItOn)

	s = newScene()
	fence := s.fenced(v1alpha1.FenceOff)
	s.onMetal(ourReboot, "", hostIsOff)
	fence.Spec.ProviderID = s.node.Spec.ProviderID
	says(t, s.report(t, ""), "WARNING Being fenced", cycledByUs, "!"+powerItOn, "!oc adm taint")
	s.installation = install.Report{Installed: true, NoLeader: "nobody holds it"}
	says(t, s.report(t, ""), powerItOn)
}

func TestHostsThatWereNotGatheredAreNotCalledGone(t *testing.T) {
	s := gathered()
	s.down()
	s.machine.Annotations = map[string]string{"metal3.io/BareMetalHost": "ns/rack-1"}
	says(t, s.reportFiles(t, nil), "BareMetalHost (nothing is said of the hosts' errors or power)", "!does not exist")
}

func TestOnlyWhatThePlatformHasIsAdvised(t *testing.T) {
	lacking := []string{taintCommand, "cannot fence on this platform", "!--cloud", "!with repair.fenceAfter", "!credentials"}
	for platform, want := range map[string][]string{
		"openstack":     {"with repair.fenceAfter", "a fence needs --cloud=openstack", "With --cloud=openstack, machineguard frees it"},
		"aws":           {"with repair.fenceAfter", "a fence needs --cloud=aws"},
		"vsphere":       {"with repair.fenceAfter", "a fence needs --cloud=vsphere", "components vsphere and fencing"},
		"baremetalhost": {"with repair.fenceAfter", "a fence needs --cloud=baremetal,", "!credentials", "!proved deleted"},
		"azure":         lacking,
		"gce":           lacking,
		"nutanix":       lacking,
		"ibmvpc":        lacking,
	} {
		t.Run(platform, func(t *testing.T) {
			s := newScene()
			s.hung()
			s.volumeAttachment()
			s.on(platform)
			says(t, s.report(t, ""), want...)
		})
	}
	s := newScene()
	s.hung()
	s.on("azure")
	s.policy.Spec.Repair.FenceAfter = "30s"
	says(t, s.report(t, ""), taintCommand, "held (NotKnownLost)", "!Fencing")
	s = newScene()
	s.onMetal("", "", hostIsOn)
	s.machine.Status.Phase = new("Failed")
	says(t, s.report(t, ""), "Failed, but the Node is alive", "!credentials")
}

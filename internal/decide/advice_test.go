package decide

import (
	"strings"
	"testing"
	"time"
)

func TestAdviceFitsThePlatform(t *testing.T) {
	const proof, noProof = "Only the cloud's proof", "a person must decide"
	for scheme, want := range map[string]struct{ check, wayOut, fence string }{
		"openstack":     {"credentials", proof, "--cloud=openstack"},
		"vsphere":       {"credentials", proof, "--cloud=vsphere"},
		"baremetalhost": {"BareMetalHost", noProof, "--cloud=baremetal,"},
		"azure":         {"provisioning state", noProof, "out-of-service taint"},
		"gce":           {"credentials", noProof, "out-of-service taint"},
		"nutanix":       {"credentials", noProof, "out-of-service taint"},
	} {
		t.Run(scheme, func(t *testing.T) {
			s := newScene(all(on(scheme), missingFor(2*time.Minute), func(s *scene) { s.config.Repair.FenceAfter = time.Minute }))
			held := s.machineVerdict().Message
			if !strings.Contains(held, want.wayOut) {
				t.Errorf("want %q in %q", want.wayOut, held)
			}
			for _, said := range []string{held, FactsOf(s.fleet, s.machine).CheckDelete(now).Why} {
				if !strings.Contains(said, want.check) || want.check != "credentials" && strings.Contains(said, "credentials") {
					t.Errorf("want only %q in %q", want.check, said)
				}
			}
			if said := ReportNoCloud(s.fleet).Message; !strings.Contains(said, want.fence) {
				t.Errorf("want %q in %q", want.fence, said)
			}
		})
	}
}

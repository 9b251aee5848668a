package decide

import (
	"testing"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

func TestAHostsNextMachineInheritsNoFence(t *testing.T) {
	ofThisHost := func(r *fleet.Repair) { r.Spec.ProviderID = "baremetalhost:///m" }
	earlier := func(r *fleet.Repair) { r.Spec.Machine.UID = "earlier" }
	metal := all(on("baremetalhost"), hung)
	runRows(t, v1alpha1.ActionFence, (*scene).machineVerdict, []row{
		{"its own fence counts", all(metal, fenceAt(v1alpha1.FenceBack, 30*minute, ofThisHost)), Due, SilentAgain, 0, ""},
		{"the earlier one's does not", all(metal, fenceAt(v1alpha1.FenceEnded, 30*minute, ofThisHost, earlier)), Due, NodeSilent, 0, ""},
		{"nor one that was left at Off", all(metal, hasPod, power(cloud.PowerGoingOn), fenceAt(v1alpha1.FenceOff, sec, ofThisHost, earlier)),
			Held, NotKnownLost, 0, "not fenced"},
		{"nor one that would replace it", all(metal, downFor(11*minute), fenceAt(v1alpha1.FenceBooting, 10*minute, ofThisHost, earlier)),
			Due, NodeSilent, 0, ""},
		{"where ids do not come back, it is the same instance", all(hung, fenceAt(v1alpha1.FenceBack, 30*minute, earlier)), Due, SilentAgain, 0, ""},
	})
}

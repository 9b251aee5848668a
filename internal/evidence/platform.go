package evidence

import (
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/fleet"
)

// Platform is how a provider differs from what the decisions assume.
type Platform struct {
	// Cloud is the value of --cloud for this platform, and the name of its component. It is empty if there is none.
	Cloud string
	// missingMeansGone is false if the provider also says "missing" of an instance that may be running.
	missingMeansGone bool
	// idsComeBack is true if a later Machine can have the same id, as it is that of a host or only a name.
	idsComeBack bool
	// stopsGuestIn lists the instance states in which deleting the Machine stops the guest. Nil means all.
	stopsGuestIn []string
	// WaitsForVolumes is true if the provider does not delete an instance whose Node has volumes attached.
	// Nothing detaches them once the drain is skipped.
	WaitsForVolumes bool
}

// usualPlatform is that of any that is not listed.
var usualPlatform = Platform{missingMeansGone: true}

// platforms is keyed by the scheme of the providerID.
var platforms = map[string]Platform{
	"aws":       {Cloud: "aws", missingMeansGone: true},
	"openstack": {Cloud: "openstack", missingMeansGone: true},
	"vsphere":   {Cloud: "vsphere", missingMeansGone: true},
	// A VM whose provisioning state is Failed is reported missing, though it may be serving.
	"azure": {idsComeBack: true},
	// "Missing" is about the host's object. A host without a working BMC is not powered off.
	"baremetalhost": {Cloud: "baremetal", idsComeBack: true, stopsGuestIn: []string{"provisioned", "externally provisioned"}},
	"gce":           {missingMeansGone: true, idsComeBack: true},
	"nutanix":       {missingMeansGone: true, WaitsForVolumes: true},
}

// PlatformOf looks one up.
func PlatformOf(providerID string) Platform {
	scheme, _, _ := strings.Cut(providerID, ":")
	if p, listed := platforms[scheme]; listed {
		return p
	}
	return usualPlatform
}

// Clouds returns each platform's value of --cloud, in order.
func Clouds() []string {
	var names []string
	for _, p := range platforms {
		if p.Cloud != "" {
			names = append(names, p.Cloud)
		}
	}
	slices.Sort(names)
	return names
}

// OfAnEarlierMachine reports whether a record is about a host's former Machine, and so says nothing of its present one.
func OfAnEarlierMachine(r *fleet.Repair, present *fleet.Machine) bool {
	return r != nil && present != nil && tiedTo(present) != "" && r.Spec.Machine.UID != "" && r.Spec.Machine.UID != present.UID
}

// StopsGuest reports whether deleting a Machine with this instance-state stops its guest.
func (p Platform) StopsGuest(instanceState string) bool {
	return p.stopsGuestIn == nil || slices.Contains(p.stopsGuestIn, instanceState)
}

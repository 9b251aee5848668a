package evidence

import "github.com/machineguard/machineguard/internal/fleet"

// Platform is that of the instance.
func (c *Case) Platform() Platform { return c.platform }

// PlatformOfCluster goes by any Machine that has an instance, since a cluster has one platform. known is false if none has.
func PlatformOfCluster(f *fleet.Fleet) (p Platform, known bool) {
	for m := range f.Machines.All() {
		if m.ProviderID != "" {
			return PlatformOf(m.ProviderID), true
		}
	}
	return usualPlatform, false
}

// IsBareMetal is true where the provider works on BareMetalHosts, so that nobody has cloud credentials.
func (p Platform) IsBareMetal() bool { return p.Cloud == "baremetal" }

// ProvesDeletion reports whether --cloud can prove an instance deleted. A host is never deleted.
func (p Platform) ProvesDeletion() bool { return p.Cloud != "" && !p.IsBareMetal() }

// AdviceIfCalledMissing says what to check when the provider cannot find an instance that lives.
func (p Platform) AdviceIfCalledMissing() string {
	switch {
	case p.IsBareMetal():
		return "check whether its BareMetalHost is gone or reassigned"
	case p.Cloud == "" && !p.missingMeansGone:
		return "check whether the VM's provisioning state is Failed, which the provider reports as missing"
	}
	return "check the provider's cloud credentials"
}

// AdviceIfLookupFails says what to check when the provider gets no answer at all.
func (p Platform) AdviceIfLookupFails() string {
	if p.IsBareMetal() {
		return "check that the provider can read its BareMetalHosts"
	}
	return "check the provider's cloud credentials"
}

// WhatEndsADoubt names the way out for a Machine whose provider is not believed.
func (p Platform) WhatEndsADoubt() string {
	if p.ProvesDeletion() {
		return "Only the cloud's proof of deletion releases it"
	}
	return "machineguard gets no proof of deletion on this platform, so a person must decide"
}

// HowToFence says what a fence needs besides the setting, or what to do where there is none.
func (p Platform) HowToFence() string {
	if p.Cloud == "" {
		return "machineguard cannot fence on this platform, so power a hung host off and give its Node the out-of-service taint"
	}
	return "a fence needs --cloud=" + p.Cloud + ", from the components " + p.Cloud + " and fencing"
}

package world

import "fmt"

var faultNames = [faultKinds]string{
	"Terminate", "CutOff", "HostLost", "UnprovenDelete", "Reboot", "Stop", "FailOtherwise", "PersonDeletes", "PersonRemoves",
	"HandsOff", "Hook", "NoCapacity", "ProviderLies", "StockStalls", "CloudDown", "GuardDown", "GuardCrashes", "WatchesStall",
	"Observe", "PolicyDeleted",
}

func (f Fault) String() string {
	length := f.For.String()
	if f.For >= Forever {
		length = "ever"
	}
	return fmt.Sprintf("\n  at %s: %s for %s (pool %d, %d from %d, %s apart)",
		f.At, faultNames[f.Kind], length, f.Pool, f.Count, f.First+1, f.Stagger)
}

func (p Pool) String() string {
	return fmt.Sprintf("\n  %s: %d in %s, control plane %t, VMs %t, check %d%%",
		p.Name, p.Replicas, p.Zone, p.ControlPlane, p.VMs, p.CheckPercent)
}

func (c NodeController) String() string { return [...]string{"honest", "absent", "lying"}[c] }

func (c Credentials) String() string { return [...]string{"none", "right", "wrong"}[c] }

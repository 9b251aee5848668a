package world

import "fmt"

var faultNames = [faultKinds]string{
	"Terminate", "CutOff", "HostLost", "Hang", "Relapse", "UnprovenDelete", "Reboot", "Stop", "PersonStarts", "PersonCordons",
	"NotReady", "FailOtherwise", "PersonDeletes", "PersonRemoves",
	"HandsOff", "Maintenance", "Approve", "Hook", "NoCapacity", "ProviderLies", "ProviderCutOff", "StockStalls", "CloudDown", "CloudWrong",
	"SwitchFails", "GuardDown", "GuardCrashes", "WatchesStall", "ReadsFail", "Observe", "PolicyDeleted",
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
	return fmt.Sprintf("\n  %s: %d in %s, control plane %t, VMs %t, quorum %t, local data %t, default tolerations %t, check %s, "+
		"entry %q, fenced %t",
		p.Name, p.Replicas, p.Zone, p.ControlPlane, p.VMs, p.Quorum, p.LocalData, p.DefaultTolerations, p.MaxUnhealthy(), p.Entry, p.Fenced)
}

func (c NodeController) String() string { return [...]string{"honest", "absent", "lying"}[c] }

func (c Credentials) String() string { return [...]string{"none", "right", "wrong"}[c] }

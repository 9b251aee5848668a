package simulation

import (
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/world"
	"github.com/machineguard/machineguard/policies"
)

// These turn the world's objects into what the watches would make of them.

const namespace = "machines"

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// stored drops the fraction of a second, as the API server does.
func stored(t world.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return epoch.Add(t.Truncate(time.Second))
}

func metaOf(name string, version int) fleet.Meta {
	return fleet.Meta{Name: name, UID: types.UID(name), ResourceVersion: strconv.Itoa(version)}
}

const idPrefix = "openstack:///"

func (c *cluster) machineFacts(s *world.Server) *fleet.Machine {
	if s == nil || s.Machine == nil {
		return nil
	}
	in := s.Machine
	m := &fleet.Machine{
		Meta: metaOf(s.Name, in.Version), Labels: c.labels[s.Pool], Annotations: in.Annotations,
		Created: stored(s.Born), Deleted: stored(in.Deleted), DrainedSince: stored(in.Drained),
		Set: s.Pool.Name, SetUID: types.UID(s.Pool.Name), ProviderID: idPrefix + s.Name, InstanceState: in.InstanceState,
		ControlPlane: s.Pool.ControlPlane, DrainExcluded: in.DrainSkipped, SkippedByUs: in.DrainSkipped, Phase: "Running", Owned: true,
		LookupFailed: in.LookupFailed, LookupChanged: stored(in.LookupChanged),
	}
	switch {
	case in.Deleted != 0:
		m.Phase = "Deleting"
	case in.Failed != 0:
		m.Phase, m.FailedSince, m.LastChanged = "Failed", stored(in.Updated), stored(in.Updated)
	}
	if in.Missing {
		m.MissingSince, m.FailedSince = stored(in.Failed), stored(in.Failed)
	}
	if in.Linked {
		m.NodeRef = s.Name
	} else {
		m.UnlinkedSince = stored(in.Updated)
	}
	if in.Hook {
		m.PreDrainHooks = []string{"hook"}
	}
	if in.Approved != 0 {
		m.Approval = &fleet.Approval{Reason: "go", Given: stored(in.Approved)}
	}
	if in.HandsOff || in.HandsOffUntil != 0 {
		m.Annotations = config.HandsOff{Always: in.HandsOff, Timed: in.HandsOffUntil != 0, Until: text.Time(stored(in.HandsOffUntil))}.Annotations()
		maps.Copy(m.Annotations, in.Annotations)
	}
	return m
}

func nodeFacts(s *world.Server) *fleet.Node {
	if s == nil || s.Node == nil {
		return nil
	}
	in, ready := s.Node, corev1.ConditionUnknown
	if in.Ready() {
		ready = corev1.ConditionTrue
	} else if in.Reporting {
		ready = corev1.ConditionFalse
	}
	n := &fleet.Node{
		Meta: metaOf(s.Name, in.Version), Created: stored(in.Created), ProviderID: idPrefix + s.Name, Machine: namespace + "/" + s.Name,
		Zone: s.Pool.Zone, ControlPlane: s.Pool.ControlPlane, Cordoned: in.Cordoned, ShutDown: in.ShutDown,
		OutOfService: in.OutOfService, Released: in.OutOfService, HasVolumes: in.HasVolumes, BootID: strconv.Itoa(in.Boot),
		Conditions: []fleet.Condition{{Type: corev1.NodeReady, Status: ready, Since: stored(in.ReadySince)}},
	}
	n.UID = types.UID(strconv.Itoa(in.UID))
	return n
}

func (c *cluster) setFacts(p *world.Pool) *fleet.MachineSet {
	return &fleet.MachineSet{
		Meta: metaOf(p.Name, p.Version+1), Replicas: p.Replicas, ControlPlane: p.ControlPlane,
		Selector: labels.SelectorFromValidatedSet(labels.Set{"pool": p.Name}), TemplateLabels: c.labels[p],
	}
}

// parsedChecks saves parsing the same few checks for each history.
var parsedChecks sync.Map

func checkFacts(p *world.Pool) *fleet.HealthCheck {
	key := p.Name + p.MaxUnhealthy()
	check, known := parsedChecks.Load(key)
	if !known {
		check, _ = parsedChecks.LoadOrStore(key, &fleet.HealthCheck{Meta: metaOf(p.Name, 1), Check: policies.Parse(fmt.Appendf(nil,
			`{"metadata": {"name": %q}, "spec": {"selector": {"matchLabels": {"pool": %[1]q}}, "maxUnhealthy": %q, "nodeStartupTimeout": "10m",
			"unhealthyConditions": [{"type": "Ready", "status": "Unknown", "timeout": "5m"}, {"type": "Ready", "status": "False", "timeout": "5m"}]}}`,
			p.Name, p.MaxUnhealthy()))})
	}
	return check.(*fleet.HealthCheck)
}

package decide

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// stormPatience is the least that a storm holds the drain of an instance that may be running.
	stormPatience = 30 * time.Minute

	stormNotEnded = "not-yet"
)

// StormDrain is what a Machine that is being deleted in a storm waits for.
type StormDrain struct {
	// Replaced is true once its set's new Machines have joined in its zone. That shows that the zone can be reached, and
	// gives its workload somewhere to go.
	Replaced bool
	// Ahead is the record of another drain that was skipped in a storm, and whose Machine is still there; or nil.
	Ahead *fleet.Repair
}

func stormDrainOf(f *fleet.Fleet, m *fleet.Machine) (d StormDrain) {
	for _, r := range f.UnderWay(string(StormOutlasted)) {
		if r.Spec.Action == v1alpha1.ActionSkipDrain && r.Spec.Machine.UID != m.UID && stillThere(f, r) {
			d.Ahead = r
		}
	}
	d.Replaced = replacedInZone(f, m)
	return d
}

func stillThere(f *fleet.Fleet, r *fleet.Repair) bool {
	m := f.Machines.Get(r.Spec.Machine.Name)
	return m != nil && m.UID == r.Spec.Machine.UID
}

func replacedInZone(f *fleet.Fleet, m *fleet.Machine) bool {
	servesInZone := func(other *fleet.Machine) bool {
		n := assess.OwnNode(f, other)
		return n != nil && !n.Unreachable() && other.Zone() == m.Zone()
	}
	kept, replacements := 0, 0
	for other := range f.MachinesOf(m.SetUID) {
		if other.Deleting() {
			continue
		}
		kept++
		if !other.Created.Before(m.Deleted) {
			replacements++
			if !servesInZone(other) {
				return false
			}
		}
	}
	if set := f.SetOf(m); set != nil && !set.Deleting && kept < set.Replicas {
		return false
	}
	if replacements > 0 {
		return true
	}
	// After a scale-down none is coming, and any Machine of the zone has to do.
	for other := range f.Machines.All() {
		if servesInZone(other) {
			return true
		}
	}
	return false
}

// drainInStorm keeps a storm from holding for ever what is already being deleted. timeout is the usual one, from start.
func (c *machineDecision) drainInStorm(start time.Time, timeout time.Duration) Verdict {
	timeout = max(timeout, stormPatience)
	held := func(format string, args ...any) Verdict { return hold(Storm, format, args...).after(c.Storm.Ongoing) }
	switch d := c.facts.Limits.StormDrain; {
	case c.now.Before(start.Add(timeout)):
		return held("in a storm its drain gets %s, unless the instance is known to be stopped or gone",
			text.Duration(timeout)).until(start.Add(timeout))
	case c.machine.SkippedByUs:
	case !d.Replaced:
		return held("in a storm its drain is skipped only once its replacement has joined in the same zone")
	case d.Ahead != nil && c.now.Before(d.Ahead.At().Add(stuckAfter)):
		return held("in a storm drains are skipped one at a time, and Machine %s is still being deleted",
			d.Ahead.Spec.Machine.Name).revisit(d.Ahead.At().Add(stuckAfter))
	}
	return c.skip(StormOutlasted, c.Storm.Ongoing+", but its drain has had "+text.Duration(timeout)+" and its zone has new Nodes")
}

// stormEnd is when the last storm that held this drain ended. Nodes come back one by one, and the last gets its full time.
func (c *machineDecision) stormEnd() time.Time {
	value, noted := c.machine.Annotations[v1alpha1.AnnotationStormEnded]
	end, err := time.Parse(time.RFC3339, value)
	if noted && err != nil && c.Storm.Ended.IsZero() && c.Config.Repair.Mode != v1alpha1.RepairObserve {
		return c.now
	}
	return when.Latest(end, c.Storm.Ended)
}

// annotateStorm shows on the Machine too that a storm holds its drain, and when that storm ended.
func (c *machineDecision) annotateStorm(v Verdict) Verdict {
	value, noted := c.machine.Annotations[v1alpha1.AnnotationStormEnded]
	_, err := time.Parse(time.RFC3339, value)
	switch {
	case v.State == Due || !c.touchable():
		return v
	case c.Storm.Ongoing != "" && value != stormNotEnded:
		return v.annotate(v1alpha1.AnnotationStormEnded, stormNotEnded)
	case c.Storm.Ongoing == "" && noted && err != nil:
		// Rounded up, so that the stored seconds never shorten the wait.
		return v.annotate(v1alpha1.AnnotationStormEnded, text.Time(c.stormEnd().Add(time.Second-1)))
	}
	return v
}

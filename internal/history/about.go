package history

import (
	"slices"
	"strings"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

// about keeps the events of a Machine, Node, pool, health check, user or workload. It adds the replacements that joined
// during its faults, and all that befell a workload's Node while the workload was down.
func about(events []Event, name string) []Event {
	concerns := concernsObjectOrUser(events, name)
	var faults, strandings []Event
	for i, e := range events {
		switch {
		case e.Type == v1alpha1.EntryFault && concerns(e):
			faults = append(faults, e)
		case e.Type == v1alpha1.EntrySilence && !concerns(e):
			events[i].Workloads = slices.DeleteFunc(slices.Clone(e.Workloads), func(w v1alpha1.EntryWorkload) bool { return !goesBy(w, name) })
			if len(events[i].Workloads) > 0 {
				strandings = append(strandings, events[i])
			}
		}
	}
	return slices.DeleteFunc(events, func(e Event) bool {
		switch {
		case concerns(e), slices.ContainsFunc(e.Pods, func(pod string) bool { return isPath(pod, name) }):
			return false
		case e.Workload != nil:
			return !goesBy(*e.Workload, name)
		case e.Type == v1alpha1.EntrySilence:
			return len(e.Workloads) == 0
		case e.Type == v1alpha1.EntryReplacement && slices.ContainsFunc(faults, e.replacesIn):
			return false
		}
		return !slices.ContainsFunc(strandings, e.bearsOn)
	})
}

func concernsObjectOrUser(events []Event, name string) func(Event) bool {
	machines := []string{name}
	nodes := map[string]bool{}
	for _, e := range events {
		for _, o := range e.Objects {
			if o.Node == name && !slices.Contains(machines, o.Name) {
				machines = append(machines, o.Name)
			}
			if o.Node != "" && (o.Name == name || len(e.Pools) == 1 && e.Pools[0] == name) {
				nodes[o.Node] = true
			}
		}
	}
	return func(e Event) bool {
		return e.User == name || e.By == name || slices.Contains(e.Pools, name) ||
			e.Kind == fleet.KindNode && nodes[e.object().Name] ||
			slices.ContainsFunc(machines, e.mayName) ||
			len(e.Pools) == 0 && e.Kind == fleet.KindMachine && poolOf(e.object().Name) == name ||
			e.Action == v1alpha1.ActionHealthCheckDelete && strings.HasPrefix(e.Message, fleet.KindHealthCheck+" "+name+" ")
	}
}

// mayName goes by the Machine's pool if the event has more objects than it names.
func (e Event) mayName(machine string) bool {
	return e.names(machine) || e.ObjectCount > len(e.Objects) && slices.Contains(e.Pools, poolOf(machine))
}

func (e Event) during(other Event) bool {
	return !e.over().Before(other.Time) && !e.Time.After(other.over())
}

func (e Event) replacesIn(fault Event) bool {
	return slices.Equal(fault.Pools, e.Pools) && e.during(fault)
}

func (e Event) bearsOn(silence Event) bool {
	o := silence.object()
	return (e.mayName(o.Name) || e.names(o.Node)) && e.during(silence)
}

// goesBy takes the name of a workload or of its pod, with or without the namespace.
func goesBy(w v1alpha1.EntryWorkload, name string) bool {
	name = strings.TrimPrefix(name, w.Namespace+"/")
	return name == w.Name || name == w.Pod || name == w.Successor
}

// isPath reports whether a namespace/name is the name, with or without its namespace.
func isPath(path, name string) bool {
	_, short, _ := strings.Cut(path, "/")
	return name == path || name == short
}

// poolOf goes by the name that a MachineSet gives its Machines, for a record that does not say.
func poolOf(machine string) string { return machine[:max(strings.LastIndexByte(machine, '-'), 0)] }

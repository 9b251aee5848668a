package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/text"
)

// The lines of an incident, unless all are asked for.
const (
	factLines = 4
	nextLines = 5
)

// Incident is one cause, with all that it affects.
type Incident struct {
	Cause     Cause    `json:"cause"`
	Severity  Severity `json:"severity"`
	Headline  string   `json:"headline"`
	Zone      string   `json:"zone,omitempty"`
	Machines  []string `json:"machines,omitempty"`
	Nodes     []string `json:"nodes,omitempty"`
	Pools     []string `json:"pools,omitempty"`
	Workloads []string `json:"workloads,omitempty"`
	// StrandedWorkloads are the first of them: those that cannot run elsewhere while a lost Node has their pods or volumes.
	StrandedWorkloads []string `json:"strandedWorkloads,omitempty"`
	// Facts are what the cluster says, and Next is what will happen.
	Facts []string `json:"facts,omitempty"`
	Next  []string `json:"next,omitempty"`
	// Holds are machineguard's, by what to do about them.
	Holds []Holds `json:"holds,omitempty"`
	// Remedies are what a person can do, the most urgent first.
	Remedies []Remedy `json:"remedies,omitempty"`
	// Command shows more, unless it is that of a remedy.
	Command string `json:"command,omitempty"`
	// Approvals are the commands by which a person can let what is held go ahead, one for each object.
	Approvals []string `json:"approvals,omitempty"`
	// TaintOffers has one for each Node whose workload a person could move.
	TaintOffers []TaintOffer `json:"taintOffers,omitempty"`
}

// incidents groups the symptoms, worst first.
func (b *builder) incidents() []Incident {
	groups := map[[2]string][]symptom{}
	for _, s := range b.symptoms() {
		key := [2]string{string(s.cause), s.zone}
		groups[key] = append(groups[key], s)
	}
	found := []Incident{}
	for _, group := range groups {
		found = append(found, b.incident(group))
	}
	slices.SortFunc(found, func(x, y Incident) int {
		return cmp.Or(cmp.Compare(slices.Index(worstFirst, x.Severity), slices.Index(worstFirst, y.Severity)),
			cmp.Compare(len(y.Machines), len(x.Machines)), cmp.Compare(x.Headline, y.Headline))
	})
	return found
}

func (b *builder) incident(group []symptom) Incident {
	first := group[0]
	about := cmp.Or(descriptions[first.cause], description{Warning, "Reported by machineguard as " + string(first.cause)})
	in := Incident{Cause: first.cause, Severity: about.severity, Zone: first.zone, Command: first.command}
	if first.cause == Outage {
		about.title = b.outageTitle(first.zone)
	}
	if about.severity == Notice && slices.ContainsFunc(group, func(s symptom) bool { return s.serious }) {
		in.Severity = Warning
	}
	if about.severity != Notice && slices.ContainsFunc(group, func(s symptom) bool { return s.controlPlane }) {
		in.Severity, about.title = Critical, about.title+", control plane included"
	}
	var names []string
	for _, s := range group {
		names = append(names, s.name())
		if m := s.machine; m != nil {
			in.Machines, s.pool = append(in.Machines, m.Name), m.Set
		}
		in.Nodes, in.Pools = append(in.Nodes, s.node), append(in.Pools, s.pool)
		stranded, others := b.workloadsOn(s.node)
		in.StrandedWorkloads = append(in.StrandedWorkloads, stranded...)
		in.Workloads = append(in.Workloads, others...)
	}
	in.Nodes, in.Pools, in.StrandedWorkloads = distinct(in.Nodes), distinct(in.Pools), distinct(in.StrandedWorkloads)
	others := slices.DeleteFunc(distinct(in.Workloads), func(w string) bool { return slices.Contains(in.StrandedWorkloads, w) })
	in.Workloads = slices.Concat(in.StrandedWorkloads, others)
	in.Holds = holdsOf(group)
	in.setRemedies(remediesOf(group))
	in.Headline = about.title + ": " + first.noun(len(group)) + text.List(names, b.limit(2))
	if len(in.Machines) > 0 && len(in.Pools) > 0 {
		in.Headline += " (pool " + text.List(in.Pools, b.limit(2)) + ")"
	}
	in.Facts = b.summarize(group, func(s symptom) []remark { return s.facts }, factLines)
	in.Next = b.summarize(group, func(s symptom) []remark { return s.next }, nextLines)
	return in
}

// setRemedies also fills in the fields that each have one kind of them.
func (in *Incident) setRemedies(remedies []Remedy) {
	in.Remedies = remedies
	for _, r := range remedies {
		switch r.Kind {
		case PauseHealthCheck:
			in.Command = r.Commands[0]
		case ApproveAction, ApproveFence:
			in.Approvals = append(in.Approvals, r.Commands[0])
		case TaintNode:
			offer := TaintOffer{Node: r.Object, Condition: offerCondition, Commands: r.Commands, Undo: r.Undo}
			in.TaintOffers = append(in.TaintOffers, offer)
		}
	}
	slices.Sort(in.Approvals)
}

func (b *builder) outageTitle(zone string) string {
	title := "Outage in zone " + zone
	if zone == "" {
		title = "Outage"
	}
	w := assess.WorkersByZone.Of(b.fleet)[zone]
	return title + fmt.Sprintf(", %d of %d workers unreachable or gone", len(w.Lost), max(w.Count, len(w.Lost)))
}

func (s symptom) name() string {
	if s.machine != nil {
		return s.machine.Name
	}
	return cmp.Or(s.node, s.pool, s.object)
}

// noun comes before the names of count such objects.
func (s symptom) noun(count int) string {
	noun := "Machine"
	switch {
	case s.machine != nil:
	case s.node != "":
		noun = "Node"
	case s.pool != "":
		noun = "MachineSet"
	default:
		return ""
	}
	if count == 1 {
		return noun + " "
	}
	return text.Count(count, noun) + ", "
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// summarize says once what many objects say alike, and names the one that it quotes.
func (b *builder) summarize(group []symptom, remarksOf func(symptom) []remark, limit int) (lines []string) {
	type line struct {
		remark
		of      string
		count   int
		differs bool
	}
	var merged []*line
	byKey := map[string]*line{}
	for _, s := range group {
		for _, r := range remarksOf(s) {
			if b.all {
				r.key = s.name() + r.text
			}
			l := byKey[r.key]
			if l == nil {
				l = &line{remark: r, of: s.name()}
				byKey[r.key], merged = l, append(merged, l)
			}
			l.count, l.differs = l.count+1, l.differs || r.text != l.text
			if r.at.Before(l.at) {
				l.remark, l.of = r, s.name()
			}
		}
	}
	// A delete that is coming must not be the line that is cut.
	if i := slices.Index(merged, byKey[string(assess.Deletes)]); i > 0 {
		merged = slices.Concat(merged[i:i+1], merged[:i], merged[i+1:])
	}
	if b.scope.machine == "" {
		limit = b.limit(limit)
	} else {
		limit = len(merged)
	}
	for _, l := range merged[:min(len(merged), limit)] {
		if trueOfAll := l.count >= len(group) && !l.differs; !trueOfAll {
			if !strings.Contains(l.text, l.of) {
				l.text = l.of + ": " + l.text
			}
			if l.count > 1 {
				l.text += fmt.Sprintf(" [%d more alike]", l.count-1)
			}
		}
		lines = append(lines, l.text)
	}
	if len(merged) > limit {
		lines = append(lines, fmt.Sprintf("... and %d more; --all shows them", len(merged)-limit))
	}
	return lines
}

package history

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/machineguard/machineguard/internal/text"
)

const rowsShown = 50

var sequelWords = map[Sequel]string{
	NodeReturned: "ITS NODE RETURNED",
	Done:         "machineguard did it",
	Deleted:      "its Machine or Node was deleted",
	StillDown:    "it is still down",
	NotRecorded:  "nothing is recorded",
}

// Text leads with the workloads.
func (s Summary) Text() string {
	var out page
	faults := text.Count(s.Faults, "fault")
	if s.OpenFaults > 0 {
		faults += fmt.Sprintf(" (%d not over)", s.OpenFaults)
	}
	out.say("Summary%s: %s, %s, %s stranded.",
		scopeOf(s.Name, s.Since), faults, text.Count(s.Storms, "storm"), text.Count(len(s.Workloads), "workload"))
	table(&out, s.Workloads, Downtime.row, "WORKLOAD", "DOWN FOR", "TIMES", "FIRST", "NODES")
	if line := s.Silences.inWords(); line != "" {
		out.say("")
		out.say("%s", line)
	}
	table(&out, s.Actions, Count.row, "ACTION", "OUTCOME", "TIMES", "ON")
	table(&out, s.Observed, Observed.row, "ONLY OBSERVED", "ON", "AT", "WHAT HAPPENED NEXT")
	table(&out, s.Refusals, Count.row, "REFUSED", "RULE", "TIMES", "NAMES")
	table(&out, s.People, Count.row, "USER", "STEPPED IN", "TIMES", "ON")
	for _, note := range s.Notes {
		out.say("Note: %s", note)
	}
	return out.String()
}

// table prints nothing if there are no items.
func table[T Downtime | Observed | Count](out *page, items []T, row func(T) []string, header ...string) {
	if len(items) == 0 {
		return
	}
	out.say("")
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	// Writing to memory cannot fail.
	_, _ = fmt.Fprintln(columns, strings.Join(header, "\t"))
	for _, item := range items[:min(len(items), rowsShown)] {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = text.Clip(text.Plain(cell), lineBytes)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush()
	if len(items) > rowsShown {
		out.say("and %d more, which -o json has", len(items)-rowsShown)
	}
}

func (d Downtime) row() []string {
	down := inWords(d.SecondsDown)
	if d.AtLeast {
		down = "over " + down
	}
	if d.StillDown {
		down += ", STILL DOWN"
	}
	return []string{d.Kind + " " + d.Namespace + "/" + d.Name, down, strconv.Itoa(d.Times), text.Time(d.First), text.List(d.Nodes, namesShown)}
}

func (o Observed) row() []string {
	next := sequelWords[o.Next]
	if o.SecondsLater != nil {
		next += " " + inWords(*o.SecondsLater) + " later"
	}
	return []string{fmt.Sprintf("%s (%s)", o.Action, o.Reason), o.Kind + " " + o.Name, text.Time(o.Time), next}
}

func (c Count) row() []string {
	return []string{c.Of, c.What, strconv.FormatInt(c.Times, 10), text.List(c.Objects, namesShown)}
}

// inWords is empty if no Node was silent.
func (s Silences) inWords() string {
	var parts []string
	switch away := s.SecondsAway; len(away) {
	case 0:
	case 1:
		parts = append(parts, "1 returned after "+inWords(away[0]))
	default:
		parts = append(parts, fmt.Sprintf("%d returned after %s to %s, half of them within %s",
			len(away), inWords(away[0]), inWords(away[len(away)-1]), inWords(away[(len(away)-1)/2])))
	}
	if s.Deleted > 0 {
		parts = append(parts, fmt.Sprintf("%d deleted", s.Deleted))
	}
	if s.StillAway > 0 {
		parts = append(parts, fmt.Sprintf("%d still away", s.StillAway))
	}
	if len(parts) == 0 {
		return ""
	}
	return "Silent Nodes: " + strings.Join(parts, "; ") + "."
}

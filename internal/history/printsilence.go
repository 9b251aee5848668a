package history

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

const waitsShown = 10

var untimedWords = map[v1alpha1.WorkloadResult]string{
	v1alpha1.WorkloadNoSuccessor: "nothing made a successor",
	v1alpha1.WorkloadNotReady:    "a successor started, and was not Ready within " + text.Duration(readyWithin),
}

func (g group) fellSilent() string {
	said := "Node's last sign of life"
	if g[0].BeganUnseen {
		said = "Node found silent, with no Lease to say since when"
	}
	switch g[0].Reason {
	case "":
		return said + "; not back"
	case v1alpha1.SilenceDeleted:
		return said + "; deleted by " + g.clock(g.sum().Last)
	}
	return said
}

// stranded names those that are still down first, since nothing later does.
func (g group) stranded() (lines []string) {
	list := func(title string, down bool) {
		names := g.collect(func(e Event) (names []string) {
			for _, w := range e.Workloads {
				if stillDown(w) == down {
					names = append(names, workloadOf(w).String())
				}
			}
			return names
		})
		if len(names) > 0 {
			lines = append(lines, title+": "+text.List(names, namesShown))
		}
	}
	list("stranded, and still down", true)
	list("stranded", false)
	return lines
}

// took puts a time from a Node's last sign of life in words.
func (e Event) took() string {
	took := inWords(ptr.Deref(cmp.Or(e.SecondsAway, e.SecondsToRunning), 0))
	switch {
	case e.EndUnseen:
		return "at most " + took
	case e.BeganUnseen:
		return "over " + took
	}
	return took
}

func (g group) longestFirst() group {
	seconds := func(e Event) int64 { return ptr.Deref(cmp.Or(e.SecondsAway, e.SecondsToRunning), 0) }
	return slices.SortedStableFunc(slices.Values(g), func(a, b Event) int { return cmp.Compare(seconds(b), seconds(a)) })
}

func (g group) returned() string {
	if len(g) > 1 {
		return "Nodes back, the slowest after " + g.longestFirst()[0].took()
	}
	return "Node back after " + g[0].took()
}

func (g group) waitEnded() string {
	e, subject := g[0], text.Count(len(g), "stranded pod")
	if len(g) == 1 {
		subject = workloadOf(*e.Workload).String()
	}
	switch {
	case e.Type == EventUntimed:
		return subject + ": " + untimedWords[e.Workload.Result]
	case len(g) > 1:
		return subject + " run again, the slowest after " + g.longestFirst()[0].took()
	}
	return subject + " runs again after " + e.took()
}

func (g group) waits() (lines []string) {
	for _, e := range g.longestFirst()[:min(len(g), waitsShown)] {
		w := e.Workload
		line := fmt.Sprintf("pod %s was on Node %s", w.Pod, e.object().Node)
		if e.Type == EventRunning {
			line += fmt.Sprintf(", and %s is Ready on %s", w.Successor, w.Node)
		}
		if len(g) > 1 && e.Type == EventRunning {
			line = "after " + e.took() + "; " + line
		}
		if len(g) > 1 {
			line = workloadOf(*w).String() + ": " + line
		}
		lines = append(lines, line)
	}
	if len(g) > waitsShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(g)-waitsShown))
	}
	return lines
}

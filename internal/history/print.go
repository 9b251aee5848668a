package history

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	namesShown  = 3
	errorsShown = 2
	lineBytes   = 400
)

// page is text in which nobody's words can move the cursor or start a line.
type page struct{ strings.Builder }

func (p *page) say(format string, args ...any) {
	p.WriteString(text.Plain(fmt.Sprintf(format, args...)) + "\n")
}

func scopeOf(name string, since time.Time) (scope string) {
	if name != "" {
		scope += " about " + text.Quote(name)
	}
	if !since.IsZero() {
		scope += " since " + text.Time(since)
	}
	return scope
}

// Text gives like events that came together one line, with what they add beneath it.
func (t Timeline) Text() string {
	var out page
	say, scope := out.say, scopeOf(t.Name, t.Since)
	if len(t.Events) == 0 {
		say("Nothing is recorded%s.", scope)
	} else if scope != "" {
		say("History%s:", scope)
	}
	joined := map[string]bool{}
	for _, e := range t.Events {
		for _, o := range e.Objects {
			joined[o.Name] = joined[o.Name] || e.Type == v1alpha1.EntryReplacement
		}
	}
	for _, g := range fold(t.Events) {
		label, headline := g.headline(t.Name)
		say("%s  %-10s  %s", text.Time(g[0].Time), label, headline)
		for _, detail := range g.details(joined) {
			say("%34s%s", "", text.Clip(detail, lineBytes))
		}
	}
	for _, note := range t.Notes {
		say("Note: %s", note)
	}
	return out.String()
}

// collect lists the distinct words that the events have.
func (g group) collect(words func(Event) []string) (all []string) {
	for _, e := range g {
		all = append(all, words(e)...)
	}
	return distinct(all)
}

func (g group) pools() string {
	pools := g.collect(func(e Event) []string { return e.Pools })
	switch len(pools) {
	case 0:
		return ""
	case 1:
		return "pool " + pools[0]
	}
	return "pools " + text.List(pools, namesShown)
}

// objects puts first the one that was asked about.
func (g group) objects(asked string) string {
	var names, first []string
	unnamed := 0
	for _, e := range g {
		unnamed += e.ObjectCount - len(e.Objects)
		for _, o := range e.Objects {
			names = append(names, o.Name)
			if asked != "" && (o.Name == asked || o.Node == asked) {
				first = []string{o.Name}
			}
		}
	}
	names = slices.Concat(first, slices.DeleteFunc(distinct(names), func(name string) bool { return slices.Contains(first, name) }))
	said := g[0].Kind + " " + strings.Join(names, ", ")
	if count := len(names) + unnamed; count > namesShown && len(names) > 0 {
		said = fmt.Sprintf("%s (%s and %d more)", text.Count(count, g[0].Kind), names[0], count-1)
	} else if count != 1 {
		said = g[0].Kind + "s " + strings.Join(names, ", ")
	}
	if pools := g.pools(); pools != "" && g[0].Kind == fleet.KindMachine {
		said += " of " + pools
	}
	return said
}

func (g group) headline(asked string) (label, line string) {
	e, objects := g[0], g.objects(asked)
	label = strings.ToLower(string(e.Type))
	switch e.Type {
	case v1alpha1.EntryFault:
		return label, objects + ": " + e.Message + g.faultSpan()
	case EventWhole:
		return label, g.wholeAgain(objects)
	case v1alpha1.EntryStorm:
		where := "the cluster"
		if e.Zone != "" {
			where = "zone " + e.Zone
		}
		return label, fmt.Sprintf("%s lost %s; %s%s", where, objects, e.Message, g.span())
	case v1alpha1.EntryHold:
		return label, e.Reason + " on " + objects + g.span()
	case EventAction:
		line = fmt.Sprintf("%s (%s) on %s: %s", e.Action, e.Reason, objects, e.Outcome)
	case EventFence:
		line = objects + ": " + stepWords[v1alpha1.FenceStep(e.Reason)]
	case v1alpha1.EntryOutOfService:
		return "taint", "out-of-service on " + objects + ", not set by machineguard" + g.span()
	case v1alpha1.EntryPause:
		return label, objects + " is paused" + g.span()
	case v1alpha1.EntrySilence:
		return "silent", objects + ": " + g.fellSilent()
	case EventReturned:
		line = objects + ": " + g.returned()
	case EventRunning, EventUntimed:
		line = g.waitEnded()
	case v1alpha1.EntryRegistration:
		label, line = "registered", objects+": Node registered after its Machine was deleted, so the instance may still run"
	case v1alpha1.EntryIntervention:
		label, line = "person", e.User+" "+e.deed()+" "+objects
	case v1alpha1.EntryDeletion:
		line = objects + " deleted in trouble, with no Repair: by a person, a scale-down or a health check that was not seen"
	case v1alpha1.EntryReplacement:
		label, line = "joined", objects
	case v1alpha1.EntryPolicy:
		line = "GuardPolicy " + strings.ToLower(e.Reason)
		if e.By != "" {
			line += " by " + e.By
		}
		if e.User != "" {
			line += ", written with " + e.User
		}
		if e.Message != "" {
			line += " (" + e.Message + ")"
		}
	case EventRefusal:
		line = fmt.Sprintf("%s by %s (%s, %s)", objects, e.User, e.Message, e.Reason)
	default:
		label, line = cmp.Or(e.Reason, label), fmt.Sprintf("%s by %s (%s)", objects, e.User, e.Message)
	}
	return label, line + g.repeats()
}

// sum gives the latest end, whether it was seen, and how often the most repeated event came.
func (g group) sum() (all Event) {
	for _, e := range g {
		all.Last, all.Times = when.Latest(all.Last, e.end()), max(all.Times, e.Times)
		all.Standing, all.EndUnseen = all.Standing || e.Standing, all.EndUnseen || e.EndUnseen
	}
	return all
}

// clock leaves out the date if it is that of the line.
func (g group) clock(t time.Time) string {
	if t.YearDay() == g[0].Time.YearDay() && t.Year() == g[0].Time.Year() {
		return t.Format(time.TimeOnly)
	}
	return text.Time(t)
}

func (g group) times() string {
	if times := g.sum().Times; times > 1 {
		return fmt.Sprintf("; %d times", times)
	}
	return ""
}

func (g group) repeats() string {
	if last := g.sum().Last; last.After(g[0].Time) {
		return g.times() + "; the last at " + g.clock(last)
	}
	return g.times()
}

func (g group) span() string {
	all := g.sum()
	if all.Standing {
		return g.times() + "; not ended"
	}
	word := "at"
	if all.EndUnseen {
		word = "by"
	}
	return fmt.Sprintf("%s; ended %s %s, after %s", g.times(), word, g.clock(all.Last), text.Duration(all.Last.Sub(g[0].Time)))
}

func (g group) faultSpan() string {
	if g.sum().Standing {
		return g.times() + "; not whole yet"
	}
	return g.times()
}

func (g group) wholeAgain(objects string) string {
	longest := slices.MaxFunc(g, func(a, b Event) int { return cmp.Compare(*a.SecondsToWhole, *b.SecondsToWhole) })
	took := inWords(*longest.SecondsToWhole)
	if len(g) > 1 || longest.EndUnseen {
		took = "at most " + took
	}
	fault := "the fault"
	if longest.Times > 1 {
		fault = fmt.Sprintf("the first of %d faults", longest.Times)
	}
	return fmt.Sprintf("%s, %s after %s", cmp.Or(g.pools(), objects), took, fault)
}

// details takes the names of the replacements that have a line of their own.
func (g group) details(joined map[string]bool) (lines []string) {
	e := g[0]
	switch e.Type {
	case EventWhole:
		return nil
	case v1alpha1.EntrySilence:
		return g.stranded()
	case EventRunning, EventUntimed:
		return g.waits()
	}
	if byHand(e.Type) && e.By != "" {
		lines = append(lines, "by "+e.By)
	}
	if e.Message != "" && (e.Type == v1alpha1.EntryHold || e.Type == EventAction || byHand(e.Type)) {
		if len(g) > 1 || e.ObjectCount > 1 {
			e.Message = e.object().Name + ": " + e.Message
		}
		lines = append(lines, e.Message)
	}
	lines = append(lines, e.Details...)
	if e.Approval != "" {
		lines = append(lines, e.approvalInWords())
	}
	list := func(title string, limit int, words func(Event) []string) {
		if all := g.collect(words); len(all) > 0 {
			lines = append(lines, title+": "+text.List(all, limit))
		}
	}
	list("provider's error", errorsShown, func(e Event) (said []string) {
		for _, o := range e.Objects {
			if o.ProviderError != "" {
				said = append(said, strconv.Quote(text.Clip(o.ProviderError, lineBytes/errorsShown-30)))
			}
		}
		return said
	})
	list("pods", namesShown, func(e Event) []string { return e.Pods })
	list("volumes", namesShown, func(e Event) []string { return e.Volumes })
	list("replacement", namesShown, func(e Event) []string {
		if r := e.Replacement; r != nil && !joined[r.Name] {
			return []string{strings.TrimSpace(r.Name + " " + string(r.Result))}
		}
		return nil
	})
	return lines
}

func inWords(seconds int64) string { return text.Duration(time.Duration(seconds) * time.Second) }

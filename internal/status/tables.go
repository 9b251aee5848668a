package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/action"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

const tableRows = 10

// tables come last. In an overview they have only the rows that need a look, and only while they fit the screen.
func (p *page) tables(r Report) {
	inFull := p.all || r.named()
	pools, budgets := slices.Clone(r.Pools), slices.Clone(r.HealthChecks)
	if !inFull {
		pools = slices.DeleteFunc(pools, func(pool Pool) bool { return pool.Ready >= pool.Replicas || r.lacks(fleet.KindNode) })
		budgets = slices.DeleteFunc(budgets, func(b assess.Budget) bool { return len(b.UsedBy) == 0 && b.State == "Active" })
	}
	var omitted []string
	for _, section := range []struct {
		name  string
		print func()
	}{
		{"pools", func() { p.pools(r, pools) }},
		{"health checks", func() { p.budgets(budgets) }},
		{text.Count(len(r.Repairs), "repair"), func() { p.repairs(r) }},
		{text.Count(len(r.Findings), "finding"), func() { p.findings(r.Findings, inFull) }},
		{text.Count(len(r.Waivers), "waiver"), func() { p.waivers(r.Waivers) }},
	} {
		before := len(p.lines)
		section.print()
		if !inFull && len(p.lines) > max(before, screenRows-1) {
			p.lines, omitted = p.lines[:before], append(omitted, section.name)
		}
	}
	if len(omitted) > 0 {
		p.line("--all also shows: %s.", strings.Join(omitted, ", "))
	}
}

func (p *page) table(header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	// Writes to a buffer cannot fail.
	_, _ = fmt.Fprint(w, "\n", header)
	shown := p.limit(tableRows, len(rows))
	for _, row := range rows[:shown] {
		for i := range row {
			row[i] = text.Plain(row[i])
		}
		_, _ = fmt.Fprint(w, "\n", strings.Join(row, "\t"))
	}
	_ = w.Flush()
	p.lines = append(p.lines, strings.Split(out.String(), "\n")...)
	p.more(len(rows), shown)
}

func (p *page) more(total, shown int) {
	if total > shown {
		p.line("... and %d more; --all shows them", total-shown)
	}
}

func (p *page) pools(r Report, pools []Pool) {
	slices.SortStableFunc(pools, func(a, b Pool) int { return cmp.Compare(b.Replicas-b.Ready, a.Replicas-a.Ready) })
	header, governed := "POOL\tREADY\tHEALTH CHECKS", slices.ContainsFunc(pools, func(pool Pool) bool { return len(pool.PolicyEntries) > 0 })
	if governed {
		header += "\tPOLICY ENTRY"
	}
	var rows [][]string
	for _, pool := range pools {
		names := slices.Clone(pool.HealthChecks)
		for _, name := range pool.NodeHealthChecks {
			names = append(names, "NodeHealthCheck "+name)
		}
		ready, checks := fmt.Sprint(pool.Ready), cmp.Or(text.List(names, p.limit(3, len(names))), "none")
		if r.lacks(fleet.KindNode) {
			ready = "?"
		}
		if len(names) == 0 && r.lacksSome(fleet.KindHealthCheck) {
			checks = "?"
		}
		row := []string{pool.Name, fmt.Sprintf("%s/%d", ready, pool.Replicas), checks}
		if governed {
			row = append(row, cmp.Or(strings.Join(pool.PolicyEntries, ", "), "-"))
		}
		rows = append(rows, row)
	}
	p.table(header, rows)
}

func (p *page) budgets(budgets []assess.Budget) {
	slices.SortStableFunc(budgets, func(a, b assess.Budget) int { return cmp.Compare(len(b.UsedBy), len(a.UsedBy)) })
	var rows [][]string
	for _, b := range budgets {
		var users []string
		for _, use := range b.UsedBy {
			users = append(users, fmt.Sprintf("%s (%s)", use.Machine, use.Why))
		}
		allowed := fmt.Sprint(b.Budget)
		if allowed != b.MaxUnhealthy {
			allowed += " (" + text.Clip(b.MaxUnhealthy, 24) + ")"
		}
		rows = append(rows, []string{
			b.Name, fmt.Sprint(b.Machines), fmt.Sprint(len(users)), allowed, b.State, cmp.Or(text.List(users, p.limit(1, len(users))), "-"),
		})
	}
	p.table("HEALTH CHECK\tMACHINES\tUNHEALTHY\tSTOPS ABOVE\tSTATE\tCOUNTED", rows)
}

func (p *page) findings(findings []v1alpha1.ScanFinding, inFull bool) {
	if len(findings) == 0 {
		return
	}
	p.line("")
	shown := p.limit(3, len(findings))
	for _, f := range findings[:shown] {
		p.line("Finding: %s %s: %s (%s)", f.Kind, f.Name, f.Rule, f.Action)
		if inFull {
			p.wrap("    ", strings.TrimPrefix(f.Field+": "+f.Message, ": "))
		}
	}
	p.more(len(findings), shown)
}

func (p *page) waivers(waivers []policies.Waiver) {
	if len(waivers) == 0 {
		return
	}
	p.line("")
	shown := p.limit(3, len(waivers))
	for _, w := range waivers[:shown] {
		p.wrap("Waiver: ", fmt.Sprintf("MachineHealthCheck %s waives %s: %s", w.HealthCheck, strings.Join(w.Rules, ", "), quote(w.Reason)))
	}
	p.more(len(waivers), shown)
}

func (p *page) repairs(r Report) {
	var advice []string
	var rows [][]string
	for _, repair := range r.Repairs {
		replacement, target := "-", repair.Spec.Machine.Name
		if a, err := action.Named(repair.Spec.Action); err == nil {
			target = a.Target(repair.Spec).Name
		}
		if found := repair.Status.Replacement; found != nil {
			replacement = strings.TrimSpace(found.Name + " " + string(found.Result))
		}
		outcome := string(repair.Status.Outcome)
		if step := repair.Status.Fence.Step; step != "" {
			outcome += ", " + string(step)
		}
		rows = append(rows, []string{text.Time(repair.Time), string(repair.Spec.Action), target, repair.Spec.Reason, outcome, replacement})
		advice = append(advice, repair.Advice)
	}
	p.table("REPAIRED\tACTION\tOBJECT\tREASON\tOUTCOME\tREPLACEMENT", rows)
	if r.Machine != "" && len(r.Repairs) > 0 {
		p.wrap("    ", decide.Account(r.Repairs[0].Spec))
	}
	for _, line := range distinct(advice) {
		p.wrap("Advice: ", line)
	}
}

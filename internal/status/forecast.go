package status

import (
	"fmt"
	"time"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// Refused is the outcome of a deletion that machineguard refuses with no end in sight.
const Refused assess.Outcome = "Refused"

// Forecast is what the stock health checks will do about a Machine if nothing else changes.
type Forecast struct {
	Outcome assess.Outcome `json:"outcome"`
	Check   string         `json:"check,omitempty"`
	// At is when the check acts, which is the time of the report if it is due already; zero if it does not act.
	At time.Time `json:"at,omitzero"`
}

// forecast answers "will a check delete this Machine, and when?". It is nil if the Machine is being deleted already, or
// if the answer cannot be known.
func (b *builder) forecast(m *fleet.Machine) *Forecast {
	if m.Deleting() || !b.knowsNodes() || b.gaps.has(fleet.KindHealthCheck) || b.unseenNode(m) {
		return nil
	}
	stock := assess.ForecastOf(b.fleet, m)
	if stock.Outcome == assess.NotCovered && !b.knowsAll(fleet.KindHealthCheck) {
		return nil
	}
	f := &Forecast{Outcome: stock.Outcome, Check: stock.Check}
	switch {
	case !stock.Due.IsZero() && (b.controllersDown || len(b.undecodable) > 0):
		f.Outcome = assess.Unpredictable
	case stock.Acts():
		f.At = when.Latest(stock.Due, b.time).UTC()
	}
	if r := b.refusal(m, f.At); f.Outcome == assess.Deletes && r.Stands() {
		f.At = r.Until.UTC()
		if f.At.IsZero() {
			f.Outcome = Refused
		}
	}
	return f
}

// refusal is the webhook's answer to a health check that deletes the Machine at a time.
func (b *builder) refusal(m *fleet.Machine, at time.Time) decide.Refusal {
	if !b.guarding || at.IsZero() {
		return decide.Refusal{}
	}
	return decide.FactsOf(b.fleet, m).CheckDelete(at)
}

// sayRefusal is for a Machine whose deletion by its check is refused now, or will be when it falls due.
// Only one that is due can be approved.
func (b *builder) sayRefusal(m *fleet.Machine, f *Forecast) (said []remark, approvable decide.Refusal) {
	if f.Outcome != assess.Deletes && f.Outcome != Refused {
		return nil, decide.Refusal{}
	}
	due := when.Latest(assess.ForecastOf(b.fleet, m).Due, b.time)
	r := b.refusal(m, due)
	if !r.Stands() {
		return nil, decide.Refusal{}
	}
	const refused = "machineguard refuses that deletion (%s): %s. Meanwhile it uses up 1 of the %d that the check allows to be unhealthy"
	said = []remark{{key: r.Rule, text: fmt.Sprintf(refused, r.Rule, r.Why, b.checks[f.Check].Budget)}}
	if !due.After(b.time) {
		said[0].hold = decide.HealthCheckRefused
	}
	if b.bringingBack(m) {
		return said, decide.Refusal{}
	}
	if r.Approve != "" && !due.After(b.time) {
		return said, r
	}
	return append(said, remark{key: "overrule", text: "a person can go ahead with: " + b.deleteMachine(m.Name)}), decide.Refusal{}
}

func (b *builder) sayForecast(f *Forecast) remark {
	check, budget := "MachineHealthCheck "+f.Check, b.checks[f.Check]
	say := map[assess.Outcome]string{
		assess.Deletes:       check + " will delete it " + b.when(f.At) + "; no hold on machineguard's own repairs stops that",
		Refused:              check + " will try to delete it, and fail",
		assess.Remediates:    check + " hands it to external remediation " + b.when(f.At),
		assess.Unpredictable: check + " selects it, but the stock controller cannot be relied on to act",
		assess.ShortCircuited: fmt.Sprintf("%s will not act: %d of its %d Machines count as unhealthy, and it stops above %d",
			check, len(budget.UsedBy), budget.Machines, budget.Budget),
		assess.Paused:     check + " will not act: it is paused",
		assess.NoOwner:    check + " will not act: it skips a Machine that has no owner",
		assess.NotWatched: check + " will not act: it does not watch for this state",
		assess.NotCovered: "no MachineHealthCheck covers it",
	}[f.Outcome]
	return remark{key: string(f.Outcome), text: say, at: f.At}
}

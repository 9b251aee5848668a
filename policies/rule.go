package policies

import (
	"math"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	deny = v1alpha1.RuleDeny
	warn = v1alpha1.RuleWarn
)

// checkRules are the rules about one check, gravest first. The last rule, uncovered-pool, is about a pool.
var checkRules = []*rule{
	unreadableValue,
	selectsEverything,
	controlPlaneQuorum,
	healthyCondition,
	neverRemediates,
	noShortCircuit,
	hastyTimeout,
	hastyStartup,
	includesControlPlane,
	disablesNodeHealthCheck,
	deadCondition,
	missesDeadNodes,
	remediationOff,
	overlap,
	matchesNothing,
}

// RuleIDs lists every rule, gravest first.
func RuleIDs() []string {
	ids := make([]string, 0, len(checkRules)+1)
	for _, r := range checkRules {
		ids = append(ids, r.id)
	}
	return append(ids, uncoveredPool)
}

type rule struct {
	id       string
	noWaiver bool
	// absolute rules deny whatever the policy says, and Fix mode does not guess what was meant.
	absolute bool
	find     func(*subject) []flaw
}

// subject is a check in its place.
type subject struct {
	*HealthCheck
	reach
	groups selected
	fleet  *Fleet
	policy Policy
	// stored is true in a scan, whose reader sees the object with its defaults filled in.
	stored bool
	typed  typedFields
}

func newSubject(h *HealthCheck, groups selected, f *Fleet, p Policy) *subject {
	return &subject{HealthCheck: h, reach: f.measure(groups), groups: groups, fleet: f, policy: p}
}

// flaw is what a rule finds, before the policy has its say.
type flaw struct {
	action         v1alpha1.RuleAction
	field, message string
	// key tells a rule's flaws apart, and stays the same when a list is reordered.
	key string
	// excess grows with the distance from the limit. It compares only with that of the same rule and key.
	excess float64
	// exposes is true if it endangers each Machine within the check's reach, so that more reach makes it worse.
	exposes bool
	// use is a value for the field that has no finding, if there is one to give.
	use *intstr.IntOrString
	// fix puts that value into a copy of the check. Only flaws that Fix mode may mend have it.
	fix func(*HealthCheck)
}

// useLimit ends a flaw in maxUnhealthy with the nearest value that has no finding.
func (s *subject) useLimit(f flaw) []flaw {
	l := s.nearestLimit()
	value := intstr.FromString(l.typed)
	if !l.quoted {
		value = intstr.FromInt32(int32(min(l.value, math.MaxInt32)))
	}
	f.field, f.message, f.use = fieldMaxUnhealthy, f.message+"; use "+l.String(), &value
	f.fix = func(h *HealthCheck) { h.limit = l }
	return []flaw{f}
}

// nearestLimit keeps a percentage a percentage where it can. A count of 1 passes every rule, and is the only value
// that stays safe for the control plane, which grows by one while a member is replaced.
func (s *subject) nearestLimit() limit {
	if members, _ := s.quorum(); members > 1 || !s.tooWide(s.limit) {
		return countLimit(1)
	}
	l := countLimit(s.widestCount())
	if s.limit.percent {
		l = percentLimit(s.policy.MaxUnhealthyPercent)
	}
	if s.roundsToZero(l) {
		return countLimit(1)
	}
	return l
}

// useTimeout ends a flaw in a timeout with a value that has no finding.
func useTimeout(f flaw, d time.Duration, target func(*HealthCheck) *timeout) flaw {
	t := timeout{typed: text.Duration(d), value: d, readable: true}
	f = useString(f, t.typed)
	f.fix = func(h *HealthCheck) { *target(h) = t }
	return f
}

func useString(f flaw, value string) flaw {
	f.message, f.use = f.message+"; use "+strconv.Quote(value), new(intstr.FromString(value))
	return f
}

func (s *subject) shownLimit() string {
	return s.limit.String() + s.defaultHint(s.limit.typed == defaultMaxUnhealthy && !s.typed.MaxUnhealthy)
}

// defaultHint is for an author who may never have typed the value: the API server fills it in before we see it.
func (s *subject) defaultHint(isDefault bool) string {
	if isDefault && !s.stored {
		return " (the default when omitted)"
	}
	return ""
}

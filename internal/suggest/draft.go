package suggest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/machineguard/machineguard/internal/check"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

const (
	labelSet  = "machine.openshift.io/cluster-api-machineset"
	labelRole = "machine.openshift.io/cluster-api-machine-role"

	// usualPercent stops a check before a fault has reached half of its pool.
	usualPercent = 40
)

// draft is a check for one pool. It is written as text, because its comments are half of it.
type draft struct {
	name, namespace string
	set             *fleet.MachineSet
	pool            check.Pool
	policy          policies.Policy
}

const layout = `apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata:
  name: %q
  namespace: %q
spec:
  # The Machines of this one MachineSet, and never the control plane.
  selector:
%s  # %s
  maxUnhealthy: %s
  # %s
  unhealthyConditions:
  - {type: Ready, status: "False", timeout: %s}
  - {type: Ready, status: Unknown, timeout: %s}
  # A new Machine whose Node has not joined by then is replaced.
  nodeStartupTimeout: %s
`

func (d draft) String() string {
	limit, why := d.budget()
	t := timeoutsFor(d.pool)
	atLeast := func(value, floor time.Duration) string { return text.Duration(max(value, floor)) }
	return fmt.Sprintf(layout, d.name, d.namespace, selectorOf(d.set), why, limit, t.why,
		atLeast(t.notReady, d.policy.MinConditionTimeout), atLeast(t.unknown, d.policy.MinConditionTimeout), atLeast(t.startup, d.policy.MinNodeStartupTimeout))
}

// term is a requirement of a label selector.
type term struct {
	key, operator string
	values        []string
}

var operators = map[selection.Operator]string{
	selection.Equals: "In", selection.In: "In", selection.NotIn: "NotIn", selection.Exists: "Exists", selection.DoesNotExist: "DoesNotExist",
}

// poolTerms starts from the set's own selector, which all its Machines meet, and adds the label that names a set.
// With neither, the template's labels must do.
func poolTerms(set *fleet.MachineSet) (terms []term) {
	var own labels.Requirements
	if set.Selector != nil {
		own, _ = set.Selector.Requirements()
	}
	for _, r := range own {
		terms = append(terms, term{r.Key(), operators[r.Operator()], r.Values().List()})
	}
	keys := slices.Sorted(maps.Keys(set.TemplateLabels))
	if len(terms) > 0 || slices.Contains(keys, labelSet) {
		keys = slices.DeleteFunc(keys, func(key string) bool { return key != labelSet })
	}
	for _, key := range keys {
		terms = slices.DeleteFunc(terms, func(t term) bool { return t.key == key })
		terms = append(terms, term{key, "In", []string{set.TemplateLabels[key]}})
	}
	return terms
}

// selectorOf is indented for a key at the second level.
func selectorOf(set *fleet.MachineSet) string {
	var exact, expressions string
	used := map[string]bool{}
	for _, t := range poolTerms(set) {
		values := make([]string, len(t.values))
		for i, value := range t.values {
			values[i] = strconv.Quote(value)
		}
		if t.operator == "In" && len(values) == 1 && !used[t.key] {
			exact, used[t.key] = exact+fmt.Sprintf("      %q: %s\n", t.key, values[0]), true
		} else {
			expressions += fmt.Sprintf("    - {key: %q, operator: %s, values: [%s]}\n", t.key, t.operator, strings.Join(values, ", "))
		}
	}
	if exact != "" {
		exact = "    matchLabels:\n" + exact
	}
	return exact + "    matchExpressions:\n" + expressions + "    - {key: " + labelRole + ", operator: NotIn, values: [master, control-plane]}\n"
}

// budget is a percentage if that rounds to at least 1 at the pool's smallest size, and otherwise a small count.
func (d draft) budget() (limit, why string) {
	smallest, largest := d.set.Replicas, d.set.Replicas
	size := "The pool has " + text.Count(largest, "Machine")
	if d.set.AutoscaleMax > 0 {
		smallest, largest = min(smallest, d.pool.AutoscaleMin), max(largest, d.set.AutoscaleMax)
		size = fmt.Sprintf("The autoscaler may give the pool %d to %d Machines", smallest, largest)
	}
	percent := min(usualPercent, d.policy.MaxUnhealthyPercent)
	if allowed := percent * smallest / 100; allowed > 0 {
		return fmt.Sprintf(`"%d%%"`, percent), fmt.Sprintf("%s. With more than this unhealthy (%d of %d), the fault is likely shared, and none is replaced.", size, allowed, smallest)
	}
	// A Machine that is being replaced counts twice, so a pool that can grow large gets 2.
	count := min(max(percent*largest/100, 1), 2)
	return strconv.Itoa(count), fmt.Sprintf("%s. This is a count, as %d%% of a pool so small would round down to 0 and never replace one.", size, percent)
}

type timeouts struct {
	notReady, unknown, startup time.Duration
	why                        string
}

// timeoutsFor follows what the managed OpenShift services use on AWS and Azure, and allows more where hosts are slower.
func timeoutsFor(p check.Pool) timeouts {
	const m = time.Minute
	switch provider := strings.ToLower(p.Provider); {
	case strings.HasPrefix(provider, "aws") && strings.Contains(p.InstanceType, "metal"):
		return timeouts{8 * m, 15 * m, 40 * m, "Long enough for an AWS metal instance to reboot, which is slower than a virtual one."}
	case strings.HasPrefix(provider, "aws"), strings.HasPrefix(provider, "gcp"):
		return timeouts{8 * m, 10 * m, 25 * m, "Long enough for a cloud instance to reboot, as it does in an upgrade."}
	case strings.HasPrefix(provider, "azure"):
		return timeouts{15 * m, 15 * m, 25 * m, "Long enough for an Azure VM to reboot, or to be restarted on another host."}
	case strings.HasPrefix(provider, "openstack"), strings.HasPrefix(provider, "vsphere"), strings.HasPrefix(provider, "nutanix"):
		return timeouts{10 * m, 10 * m, 30 * m, "Long enough for a VM in a private cloud to reboot, or to be restarted on another host."}
	}
	return timeouts{15 * m, 15 * m, 40 * m, "The platform is not one that machineguard knows, so these allow for a slow reboot."}
}

package admit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

func admissionSet() *fleet.MachineSet {
	pool := map[string]string{"pool": "a"}
	return &fleet.MachineSet{Meta: fleet.Meta{Name: "a"}, Replicas: 5, TemplateLabels: pool, Selector: labels.SelectorFromSet(pool)}
}

func admissionMachine(name, pool, owner string) *fleet.Machine {
	return &fleet.Machine{Meta: fleet.Meta{Name: name}, Set: owner, ProviderID: "fake:///" + name, Labels: map[string]string{"pool": pool, "type": "large"}}
}

func admissionCheck(key, value, maxUnhealthy string) *policies.HealthCheck {
	return policies.Parse(fmt.Appendf(nil, `{"spec":{"selector":{"matchLabels":{%q:%q}},"maxUnhealthy":%q}}`, key, value, maxUnhealthy))
}

func TestRulesSizePools(t *testing.T) {
	deleting, ending := admissionMachine("old", "a", ""), admissionSet()
	deleting.Deleted, ending.Deleting = time.Now(), true
	for _, c := range []struct {
		name     string
		set      *fleet.MachineSet
		machines []*fleet.Machine
		want     string
	}{
		{"owned", admissionSet(), []*fleet.Machine{admissionMachine("m", "a", "a")}, "5 Machines"},
		{"no owner, as in a file", admissionSet(), []*fleet.Machine{admissionMachine("m", "a", "")}, "5 Machines"},
		{"beside the set", admissionSet(), []*fleet.Machine{admissionMachine("m", "a", "a"), admissionMachine("n", "b", "")}, "6 Machines"},
		{"the set is not given", nil, []*fleet.Machine{admissionMachine("m", "a", "a"), admissionMachine("n", "a", "a")}, "2 Machines"},
		{"the set is going", ending, []*fleet.Machine{admissionMachine("m", "a", "a")}, "1 Machine"},
		{"a Machine is going", nil, []*fleet.Machine{admissionMachine("m", "a", ""), deleting}, "1 Machine"},
	} {
		f := fleet.New()
		if c.set != nil {
			f.Sets.Put(c.set)
		}
		for _, m := range c.machines {
			f.Machines.Put(m)
		}
		rules, policy := Rules(f)
		found := policies.Review(policies.Request{Check: admissionCheck("type", "large", "1%")}, rules, policy).Findings
		if len(found) != 1 || !strings.Contains(found[0].Message, "the "+c.want+" selected") {
			t.Errorf("%s: got %v, want %s", c.name, found, c.want)
		}
	}
}

func TestRulesSeeTheControlPlaneOnNodes(t *testing.T) {
	f := fleet.New()
	f.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "check"}, Check: admissionCheck("pool", "a", "2")})
	for _, name := range []string{"m", "n"} {
		f.Machines.Put(admissionMachine(name, "a", ""))
	}
	if found := Findings(f); len(found) != 0 {
		t.Fatalf("on workers: %v", found)
	}
	for _, name := range []string{"m", "n"} {
		f.Nodes.Put(&fleet.Node{Meta: fleet.Meta{Name: name}, ProviderID: "fake:///" + name, ControlPlane: true})
	}
	if found := Findings(f); len(found) != 1 || found[0].Rule != "control-plane-quorum" {
		t.Errorf("on control-plane Nodes: %v", found)
	}
}

func TestRulesAreKeptUntilAFactChanges(t *testing.T) {
	f := fleet.New()
	f.Machines.Put(admissionMachine("m", "a", ""))
	before, _ := Rules(f)
	same := admissionMachine("m", "a", "")
	same.ResourceVersion = "2"
	f.Machines.Put(same)
	f.Repairs.Put(&fleet.Repair{})
	if after, _ := Rules(f); after != before {
		t.Error("a new version with the same facts, or a Repair, made them anew")
	}
	f.Machines.Put(admissionMachine("m", "b", ""))
	if after, _ := Rules(f); after == before {
		t.Error("a label did not make them anew")
	}
}

func TestRulesFollowMachinesThatComeAndGo(t *testing.T) {
	f := fleet.New()
	for i := range 40 {
		f.Machines.Put(admissionMachine(fmt.Sprint("m", i%10), fmt.Sprint("pool", i%3), ""))
		f.Machines.Delete(fmt.Sprint("m", i*7%20), "")
		rules, policy := Rules(f)
		found := policies.Review(policies.Request{Check: admissionCheck("type", "large", "1%")}, rules, policy).Findings
		if n := f.Machines.Len(); len(found) != 1 || n > 0 && !strings.Contains(found[0].Message, fmt.Sprintf("the %d Machine", n)) {
			t.Fatalf("step %d, with %d Machines: got %v", i, n, found)
		}
	}
}

package suggest

import (
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/check"
)

const policyHead = "---\napiVersion: machineguard.io/v1alpha1\nkind: GuardPolicy\nmetadata: {name: cluster}\nspec:\n"

func bareMetal(name string) pool {
	p := named(name, 3)
	p.provider = "kind: BareMetalMachineProviderSpec"
	return p
}

func TestBareMetalGetsAFenceThatThePolicyTakes(t *testing.T) {
	long := bareMetal("b." + strings.Repeat("c", 61))
	fleet := bareMetal("metal").String() + long.String() + named("virtual", 3).String()
	_, printed := suggestFor(t, fleet)
	if strings.Count(printed, "kind: MachineHealthCheck") != 1 || !strings.Contains(printed, `  name: "virtual"`) {
		t.Fatalf("only the pool of VMs should get a check:\n%s", printed)
	}

	comments, checks, _ := strings.Cut(printed, "# If you use medik8s")
	_, entries, _ := strings.Cut(comments, "#   pools:\n")
	policy := policyHead + "  pools:\n" + strings.ReplaceAll("\n"+entries, "\n# ", "\n")
	if report := check.Run(input(fleet + policy + "#" + checks)); len(report.Errors) > 0 || report.ExitCode == check.ExitUnreadable {
		t.Fatalf("%+v %+v\n%s", report.Results, report.Errors, policy)
	}
	if _, again := suggestFor(t, fleet+policy); strings.Count(again, "the GuardPolicy fences this pool") != 2 || strings.Contains(again, "fenceAfter") {
		t.Errorf("with\n%s\nit says:\n%s", policy, again)
	}
}

func TestAFenceIsNotProposedBehindAnEntryThatWouldHideIt(t *testing.T) {
	metal := bareMetal("metal")
	_, printed := suggestFor(t, metal.String()+policyHead+"  pools: [{name: mine, selector: {"+metal.selector+"}}]\n")
	if !strings.Contains(printed, `set repair.fenceAfter in the GuardPolicy's entry "mine"`) || strings.Contains(printed, "pools:") {
		t.Error(printed)
	}
}

package action

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

func TestEveryActionOfTheAPIHasAWholeRow(t *testing.T) {
	source, err := os.ReadFile("../../api/v1alpha1/repair.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := regexp.MustCompile(`RepairAction = "(\w+)"`).FindAllSubmatch(source, -1)
	if len(declared) != len(All) {
		t.Errorf("the API has %d actions, and the table %d", len(declared), len(All))
	}
	for _, match := range declared {
		a, err := Named(v1alpha1.RepairAction(match[1]))
		if err != nil || a.targetKind == "" || a.suffix == "" || (a.Execute == nil) != a.InSteps || (a.TookEffect == nil) != a.InSteps {
			t.Errorf("%s: got %+v and %v", match[1], a, err)
		}
	}
	if _, err := Named("Reboot"); err == nil || !strings.Contains(err.Error(), `"Reboot" is unknown`) {
		t.Errorf("an unknown action gave %v", err)
	}
}

func TestRecordNames(t *testing.T) {
	names := map[string]bool{}
	for _, target := range []v1alpha1.Reference{{Name: "m", UID: "1"}, {Name: "m", UID: "2"}, {Name: strings.Repeat("a.", 126) + "a", UID: "3"}} {
		for _, a := range All {
			name := a.RecordName(v1alpha1.RepairSpec{Machine: target, Node: target, ProviderID: string(target.UID)})
			if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 || names[name] {
				t.Errorf("%q is invalid or taken: %v", name, problems)
			}
			names[name] = true
		}
	}
	// Stored records are found by these names.
	for _, name := range []string{"m-delete-6b86b273", "m-skip-drain-6b86b273", "m-delete-node-6b86b273"} {
		if !names[name] {
			t.Errorf("no record is named %s", name)
		}
	}
}

func TestTookEffect(t *testing.T) {
	same, other := fleet.Meta{UID: "1"}, fleet.Meta{UID: "2"}
	spec := v1alpha1.RepairSpec{Machine: v1alpha1.Reference{UID: "1"}, Node: v1alpha1.Reference{UID: "1"}}
	for i, tc := range []struct {
		action  v1alpha1.RepairAction
		objects Objects
		want    bool
	}{
		{v1alpha1.ActionDeleteMachine, Objects{}, true},
		{v1alpha1.ActionDeleteMachine, Objects{Machine: &fleet.Machine{Meta: other}}, true},
		{v1alpha1.ActionDeleteMachine, Objects{Machine: &fleet.Machine{Meta: same, Deleted: time.Now()}}, true},
		{v1alpha1.ActionDeleteMachine, Objects{Machine: &fleet.Machine{Meta: same}}, false},
		{v1alpha1.ActionSkipDrain, Objects{}, true},
		{v1alpha1.ActionSkipDrain, Objects{Machine: &fleet.Machine{Meta: same, DrainExcluded: true}}, true},
		{v1alpha1.ActionSkipDrain, Objects{Machine: &fleet.Machine{Meta: same, Deleted: time.Now()}}, false},
		{v1alpha1.ActionDeleteNode, Objects{}, true},
		{v1alpha1.ActionDeleteNode, Objects{Node: &fleet.Node{Meta: other}}, true},
		{v1alpha1.ActionDeleteNode, Objects{Node: &fleet.Node{Meta: same, Deleting: true}}, true},
		{v1alpha1.ActionDeleteNode, Objects{Node: &fleet.Node{Meta: same}}, false},
	} {
		if a, _ := Named(tc.action); a.TookEffect(spec, tc.objects) != tc.want {
			t.Errorf("row %d: %s took effect: want %t", i, tc.action, tc.want)
		}
	}
}

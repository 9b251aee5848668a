package docs_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/machineguard/machineguard/internal/cli"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/status"
)

// The objects have the runbook's placeholders for names, so that status prints the very commands that the page shows.
const (
	pool = `{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {namespace: openshift-machine-api, name: p, uid: p},
  spec: {replicas: 1}}`
	machine = `{apiVersion: machine.openshift.io/v1beta1, kind: Machine, metadata: {namespace: openshift-machine-api, name: %[1]s, uid: %[1]s,
  creationTimestamp: "2030-01-02T12:00:00Z", labels: {machine.openshift.io/cluster-api-cluster: c},
  ownerReferences: [{kind: MachineSet, name: p, uid: p, controller: true}]}, spec: {providerID: %[2]q, providerSpec: {value: {}}}, status: %[3]s}`
	downNode = `{apiVersion: v1, kind: Node, metadata: {name: %[1]s}, spec: {providerID: "x://%[1]s"},
  status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: "2030-01-02T12:00:00Z"}]}}`
	stubbornPod = `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: db}, spec: {nodeName: NODE, tolerations: [{operator: Exists}]}}`
	healthCheck = `{apiVersion: machine.openshift.io/v1beta1, kind: MachineHealthCheck, metadata: {namespace: openshift-machine-api, name: CHECK},
  spec: {selector: {}, unhealthyConditions: [{type: Ready, status: Unknown, timeout: 5m}]}}`
	lastDeletion = `{apiVersion: machineguard.io/v1alpha1, kind: Repair, metadata: {namespace: openshift-machine-api, name: r,
  creationTimestamp: "2030-01-02T11:59:50Z"}, spec: {action: DeleteMachine, pool: {name: p, uid: p}, machine: {name: old, uid: old},
  templateHash: %q}, status: {outcome: Executed}}`
)

func lostHosts(names ...string) (objects []string) {
	for _, name := range names {
		objects = append(objects, fmt.Sprintf(machine, name, "x://"+name, "{nodeRef: {name: "+name+"}}"), fmt.Sprintf(downNode, name))
	}
	return objects
}

func firstIncident(t *testing.T, objects []string) status.Incident {
	t.Helper()
	var output bytes.Buffer
	var report status.Report
	dump := strings.NewReader(strings.Join(append(objects, pool, "{apiVersion: v1, kind: NodeList, items: []}"), "\n---\n"))
	cli.Main([]string{"machineguard", "status", "--from", "-", "-o", "json"}, dump, &output, &output)
	if err := json.Unmarshal(output.Bytes(), &report); err != nil || len(report.Incidents) == 0 {
		t.Fatalf("status says %s", &output)
	}
	return report.Incidents[0]
}

func TestTheRunbookOpensWithThreeIncidentsAndTheCommandsOfStatus(t *testing.T) {
	template := fleet.NewMachineSet(&machinev1.MachineSet{}).TemplateHash
	sections := strings.Split(read(t, "runbook.md"), "\n## ")[1:]
	for i, tc := range []struct {
		heading, hold string
		objects       []string
	}{
		{"A host hangs", "NotKnownLost", append(lostHosts("NODE"), stubbornPod)},
		{"A zone is lost", "Storm", append(lostHosts("a", "b", "c"), healthCheck)},
		{"The cloud is full", "Backoff", []string{
			fmt.Sprintf(machine, "MACHINE", "", "{phase: Failed, errorMessage: no quota}"), fmt.Sprintf(lastDeletion, template),
		}},
	} {
		t.Run(tc.heading, func(t *testing.T) {
			if !strings.HasPrefix(sections[i], tc.heading+"\n") {
				t.Fatalf("section %d is %.30q", i+1, sections[i])
			}
			incident := firstIncident(t, tc.objects)
			if len(incident.Remedies) != 1 || !strings.Contains(fmt.Sprint(incident.Holds), tc.hold) {
				t.Fatalf("status says %+v", incident)
			}
			var shown []string
			for _, match := range regexp.MustCompile(`(?m)^ +(oc .*?)( +#.*)?$`).FindAllStringSubmatch(sections[i], -1) {
				// Only a person knows which other pool has room.
				if !strings.Contains(match[1], " scale machineset") {
					shown = append(shown, match[1])
				}
			}
			if printed := append(slices.Clone(incident.Remedies[0].Commands), incident.Remedies[0].Undo); !slices.Equal(shown, printed) {
				t.Errorf("the page has %q, and status prints %q", shown, printed)
			}
		})
	}
}

func TestLinksToTheOnCallPagesLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	onCall := []string{"runbook.md", "holds.md", "status.md"}
	for _, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([a-z]+\.md)?#([a-z-]+)\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := link[1]
			if target == "" {
				target = page
			}
			if !slices.Contains(onCall, page) && !slices.Contains(onCall, target) {
				continue
			}
			heading := regexp.MustCompile(`(?mi)^#+ ` + strings.ReplaceAll(link[2], "-", "[ -]") + `$`)
			if !heading.MatchString(read(t, target)) {
				t.Errorf("%s links to %s, which is no heading", page, link[0])
			}
		}
	}
}

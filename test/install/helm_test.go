//go:build nodes

package install

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/machineguard/machineguard/test/sandbox"
)

func TestHelm(t *testing.T) {
	t.Parallel()
	s := NewSite(t, sandbox.Options{APIAudit: true, APIAuditUser: "admin"})
	s.addWorkers(t)
	s.addCloudCA(t)

	// An older chart, told apart by a category on each CRD.
	older := filepath.Join(t.TempDir(), "chart")
	mustShell(t, s.Cluster, fmt.Sprintf(`cp -R manifests/chart %[1]s
sed -i 's/^    listKind: .*/&\n    categories: [older]/' %[1]s/crds/* %[1]s/templates/generated/customresourcedefinition.yaml`, older))
	install := " install machineguard " + older + " -n machineguard --create-namespace --set policy.repair.mode=Observe,image=" + image

	for _, major := range []string{"3", "4"} {
		helm := helm(t, major)
		passed := t.Run("Helm "+major, func(t *testing.T) {
			s.revoked.Store(false)
			if major == "3" {
				refuses(t, s.Cluster, helm+install, "add --take-ownership")
				mustShell(t, s.Cluster, "oc create namespace machineguard; "+helm+install+" --take-ownership")
			} else {
				mustShell(t, s.Cluster, helm+install)
			}
			s.waitUntilHealthy(t)
			s.checkStored(t, "Observe", `["older"] ["older"] ["older"] ["older"]`)

			s.replacesBothPods(helm + " upgrade machineguard manifests/chart -n machineguard --reuse-values " +
				"--set policy.repair.mode=Act,cloud=openstack,monitoring=user-workload,image=" + nextImage)(t)
			s.checkStored(t, "Act", "")
			s.casReachThePods(t)
			s.userWorkloadMonitoringCanScrape(t)

			s.helmUninstalls(t, helm)
			s.checkStored(t, "Act", "")
			mustShell(t, s.Cluster, "make undeploy")
		})
		if !passed {
			return
		}
	}
}

func (s *Site) checkStored(t *testing.T, repairMode, crdCategories string) {
	t.Helper()
	if got := s.oc(t, "get", "guardpolicy", "cluster", "-o", "jsonpath={.spec.repair.mode}"); got != repairMode {
		t.Errorf("the policy's mode is %q, want %q", got, repairMode)
	}
	if got := s.oc(t, "get", "crds", "-l", "app.kubernetes.io/name="+name, "-o", "jsonpath={.items[*].spec.names.categories}"); got != crdCategories {
		t.Errorf("the CRDs' categories are %q, want %q", got, crdCategories)
	}
}

func (s *Site) helmUninstalls(t *testing.T, helm string) {
	t.Helper()
	s.revoked.Store(true)
	start := time.Now()
	mustShell(t, s.Cluster, helm+" uninstall machineguard -n machineguard")
	s.waitUntilUnguarded(t)

	events, err := s.APIAuditEvents()
	must(t, err)
	var deleted []string
	for _, event := range events {
		if event.Verb == "delete" && event.RequestReceivedTimestamp.After(start) {
			deleted = append(deleted, event.ObjectRef.Resource)
		}
	}
	if !slices.Contains(deleted, "deployments") || !strings.HasSuffix(deleted[0], "webhookconfigurations") ||
		!strings.HasSuffix(deleted[1], "webhookconfigurations") || deleted[0] == deleted[1] {
		t.Errorf("want both webhook configurations deleted first, got %v", deleted)
	}
	if records := s.oc(t, "get", "repairs,rejections", "-o", "name"); !strings.Contains(records, "rejection") {
		t.Errorf("the records are now %q", records)
	}
}

//go:build nodes

package install

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
)

const (
	apply  = "oc apply -k manifests/overlays/cert-manager"
	deploy = "make deploy COMPONENTS='openstack monitoring' IMG=" + nextImage
)

// TestLifecycle follows one installation from a bare cluster to its removal. Each step builds on the one before.
func TestLifecycle(t *testing.T) {
	t.Parallel()
	s := startSite(t, sandbox.Options{})
	s.addWorkers(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"deploy refuses what cannot work", s.deployRefusesWhatCannotWork},
		{"one apply, while cert-manager is idle", s.oneApply},
		{"cert-manager starts", func(*testing.T) { s.startCertManager(t) }},
		{"two replicas guard the cluster", s.twoReplicasGuard},
		{"another apply changes nothing", s.anotherApplyChangesNothing},
		{"renewal fails no request", s.renewalFailsNoRequest},
		{"a rolling restart fails no request", s.replacesBothPods("oc -n machineguard rollout restart deployment machineguard")},
		{"an upgrade fails no request", s.replacesBothPods(deploy)},
		{"metrics need a token", s.metricsNeedAToken},
		{"status names a wrong bundle", s.statusNamesAWrongBundle},
		{"status names a broken certificate", s.statusNamesABrokenCertificate},
		{"an outage locks nobody out", s.outageLocksNobodyOut},
		{"the emergency command turns it off", s.emergencyCommandTurnsItOff},
		{"undeploy leaves nothing", s.undeployLeavesNothing},
		{"a careful rollout only warns", s.carefulRolloutOnlyWarns},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

// addWorkers adds the pool that healthCheck is for.
func (s *Site) addWorkers(t *testing.T) {
	t.Helper()
	_, err := s.AddPool(t.Context(), sandbox.Pool{Name: "workers", Replicas: 2})
	must(t, err)
}

func (s *Site) bundle(t *testing.T) []byte {
	t.Helper()
	var configuration registration.ValidatingWebhookConfiguration
	must(t, s.Client.Get(t.Context(), client.ObjectKey{Name: name}, &configuration))
	return configuration.Webhooks[0].ClientConfig.CABundle
}

// waitForStatus waits until `machineguard status` says every phrase, however it wraps its lines.
func (s *Site) waitForStatus(t *testing.T, phrases ...string) {
	t.Helper()
	eventually(t, "machineguard status", func() error {
		result := s.Machineguard(t.Context(), "", "status")
		said := strings.Join(strings.Fields(result.Stdout), " ")
		for _, phrase := range phrases {
			if !strings.Contains(said, phrase) {
				return fmt.Errorf("it does not say %q:\n%s%s", phrase, result.Stdout, result.Stderr)
			}
		}
		return nil
	})
}

// waitUntilHealthy returns the two pods, once status finds no problem either.
func (s *Site) waitUntilHealthy(t *testing.T) []corev1.Pod {
	t.Helper()
	pods := s.waitForPods(t)
	s.waitForStatus(t, "installed; certificate valid until", "2 replicas ready; the webhook answers")
	return pods
}

func (s *Site) deployRefusesWhatCannotWork(t *testing.T) {
	for commands, want := range map[string]string{
		"make deploy":                                               "set IMG",
		"make deploy IMG='a b'":                                     "not an image reference",
		"make deploy IMG=a OVERLAY=acme":                            "there are: cert-manager service-ca",
		"make deploy IMG=a COMPONENTS=azure":                        "no component 'azure'",
		"make deploy IMG=a COMPONENTS='aws openstack'":              "choose one cloud",
		"make deploy IMG=a COMPONENTS='monitoring user-monitoring'": "choose one of",
		"make deploy IMG=a":                                         "does not serve cert-manager.io/v1",
	} {
		refuses(t, s.Cluster, commands, want)
	}
	s.waitForStatus(t, "machineguard: not installed")
}

func (s *Site) oneApply(t *testing.T) {
	addPlatform(t, s.Cluster)
	oc(t, s.Cluster, healthCheck("earlier", "1", 10), "apply", "-f", "-")
	// It selects every Machine, which is harmless while all are healthy. It has no annotations either.
	oc(t, s.Cluster, "apiVersion: machine.openshift.io/v1beta1\nkind: MachineHealthCheck\nmetadata: {name: without-spec}", "create", "-f", "-")

	mustShell(t, s.Cluster, apply)
	s.applyPolicy(t, "{}")
	s.waitForStatus(t, "is cert-manager running?", "has no CA bundle", "is in ContainerCreating", "MachineHealthChecks cannot be created")
}

func (s *Site) twoReplicasGuard(t *testing.T) {
	for _, pod := range s.waitUntilHealthy(t) {
		if !strings.HasPrefix(pod.Spec.NodeName, "control-plane-") {
			t.Errorf("a pod is on %s", pod.Spec.NodeName)
		}
	}
	must(t, s.deniesUnsafe(t.Context()))
	must(t, s.WaitForWebhooks(t.Context()))
	if rejections := s.oc(t, "get", "rejections", "-o", "yaml"); strings.Contains(rejections, "machineguard-status") {
		t.Errorf("the probe of status was recorded: %s", rejections)
	}
}

func (s *Site) anotherApplyChangesNothing(t *testing.T) {
	s.oc(t, "patch", "guardpolicy", "cluster", "--type=merge", "-p", `{"spec": {"repair": {"maxInFlight": 7}}}`)
	// Controllers write statuses meanwhile, which moves the resourceVersion but not the generation.
	versions := func() map[string]string {
		found := map[string]string{}
		for _, object := range decode(t, s.oc(t, "kustomize", repo(t, "manifests/overlays/cert-manager"))) {
			must(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
			version := object.GetResourceVersion()
			if object.GetGeneration() > 0 {
				version = fmt.Sprint(object.GetGeneration(), object.GetLabels(), object.GetAnnotations())
			}
			found[object.GetKind()+" "+client.ObjectKeyFromObject(object).String()] = version
		}
		return found
	}
	before := versions()
	out, err := shell(t, s.Cluster, apply)
	must(t, err)
	if diff := cmp.Diff(before, versions()); diff != "" {
		t.Errorf("the second apply changed objects:\n%s\n%s", diff, out)
	}
	mustShell(t, s.Cluster, "oc diff -k manifests/overlays/cert-manager")
	s.checkPolicyIsKept(t)
}

func (s *Site) checkPolicyIsKept(t *testing.T) {
	t.Helper()
	if got := s.oc(t, "get", "guardpolicy", "cluster", "-o", "jsonpath={.spec}"); got != `{"repair":{"maxInFlight":7}}` {
		t.Errorf("the edited policy is now %s", got)
	}
}

func (s *Site) carefulRolloutOnlyWarns(t *testing.T) {
	mustShell(t, s.Cluster, documented(t, "A careful rollout"))
	mustShell(t, s.Cluster, "make deploy COMPONENTS=user-monitoring IMG="+image)
	s.waitUntilHealthy(t)
	s.userWorkloadMonitoringCanScrape(t)
	if result := s.OC(t.Context(), healthCheck("unsafe", "40%", 10), "apply", "-f", "-"); result.ExitCode != 0 || !strings.Contains(result.Stderr, "(never-remediates)") {
		t.Errorf("want a warning, got %+v", result)
	}
}

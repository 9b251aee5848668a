package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/machineguard/machineguard/test/sandbox"
)

// awsRequest is the part of a CredentialsRequest that becomes an IAM policy.
type awsRequest struct {
	Spec struct {
		ProviderSpec struct {
			StatementEntries []iamStatement `json:"statementEntries"`
		} `json:"providerSpec"`
	} `json:"spec"`
}

type iamStatement struct {
	Effect    string                       `json:"effect"`
	Action    []string                     `json:"action"`
	Resource  string                       `json:"resource"`
	Condition map[string]map[string]string `json:"policyCondition"`
}

// splitRequest returns a manifest's statements for IAM, and all the rest of it.
func splitRequest(t *testing.T, manifest string) ([]iamStatement, []*unstructured.Unstructured) {
	t.Helper()
	objects := decode(t, manifest)
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "CredentialsRequest" })
	if i < 0 {
		t.Fatalf("no CredentialsRequest in:\n%s", manifest)
	}
	statements := convert[awsRequest](t, objects[i]).Spec.ProviderSpec.StatementEntries
	unstructured.RemoveNestedField(objects[i].Object, "spec", "providerSpec", "statementEntries")
	return statements, objects
}

// verbsOn returns all that a manifest's roles allow machineguard on a resource. The reader's role is for people.
func verbsOn(t *testing.T, manifest, resource string) (verbs []string) {
	t.Helper()
	for _, object := range decode(t, manifest) {
		if kind := object.GetKind(); kind != "Role" && kind != "ClusterRole" || object.GetName() == "machineguard-reader" {
			continue
		}
		for _, rule := range convert[rbacv1.Role](t, object).Rules {
			if slices.Contains(rule.Resources, resource) {
				verbs = append(verbs, rule.Verbs...)
			}
		}
	}
	return verbs
}

func TestThePermissionToFence(t *testing.T) {
	t.Parallel()
	c := sandbox.StartForTest(t, sandbox.Options{NoControllers: true})
	allow := func(actions ...string) iamStatement {
		return iamStatement{Effect: "Allow", Action: actions, Resource: "*"}
	}
	reading := []iamStatement{allow("ec2:DescribeInstances")}
	fencing := slices.Concat(reading, []iamStatement{allow("ec2:DescribeInstanceTypes"), allow("ec2:StopInstances", "ec2:StartInstances")})

	for cloud, want := range map[string]struct{ without, with []iamStatement }{"aws": {reading, fencing}, "openstack": {}, "vsphere": {}} {
		t.Run("it is all that the component changes on "+cloud, func(t *testing.T) {
			without, before := splitRequest(t, render(t, c, kustomizationOf("service-ca", cloud)))
			with, after := splitRequest(t, render(t, c, kustomizationOf("service-ca", cloud, "fencing")))
			if diff := cmp.Diff(want.without, without) + cmp.Diff(want.with, with) + cmp.Diff(before, after); diff != "" {
				t.Error(diff)
			}
		})
	}

	t.Run("only the component lets it change a BareMetalHost", func(t *testing.T) {
		for want, components := range map[string][]string{"get list": {"baremetal"}, "get list patch": {"baremetal", "fencing"}} {
			manifest := render(t, c, kustomizationOf("service-ca", components...))
			if got := strings.Join(verbsOn(t, manifest, "baremetalhosts"), " "); got != want {
				t.Errorf("%v allow %q, want %q", components, got, want)
			}
			if strings.Contains(manifest, "cloud-credentials") {
				t.Errorf("%v ask for credentials", components)
			}
		}
	})

	t.Run("the manual's patch does without the root account on vSphere", func(t *testing.T) {
		manifest := render(t, c, kustomizationOf("service-ca", "vsphere", "fencing")+documented(t, "An account of its own on vSphere"))
		if strings.Contains(manifest, "CredentialsRequest") || !strings.Contains(manifest, cloudSecret) {
			t.Errorf("want the Secret mounted, and no request for it, in:\n%s", manifest)
		}
	})

	t.Run("the manual's patch limits it to one cluster", func(t *testing.T) {
		want := slices.Clone(fencing)
		const clusterTag = "ec2:ResourceTag/kubernetes.io/cluster/INFRASTRUCTURE_NAME"
		want[2].Condition = map[string]map[string]string{"StringEquals": {clusterTag: "owned"}}
		got, _ := splitRequest(t, render(t, c, kustomizationOf("service-ca", "aws", "fencing")+documented(t, "Limiting it to one cluster")))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("it needs a cloud before it", func(t *testing.T) {
		refuses(t, c, "make deploy IMG=a COMPONENTS='fencing monitoring'", "fencing needs a cloud")
		refuses(t, c, "make deploy IMG=a COMPONENTS='baremetal vsphere'", "choose one cloud")
		refuses(t, c, "make deploy IMG=a OVERLAY=service-ca COMPONENTS='baremetal fencing'", "does not serve metal3.io/v1alpha1")
		for _, components := range [][]string{{"fencing"}, {"fencing", "aws"}} {
			folder := besideACheckout(t, kustomizationOf("service-ca", components...))
			refuses(t, c, "oc kustomize "+folder, "nothing selected by ClusterRole")
		}
	})

	t.Run("make deploy takes any order, and the manual gives ccoctl what it installed", func(t *testing.T) {
		addPlatform(t, c)
		// No pod runs here, so the wait for the rollout is left out.
		dir := t.TempDir()
		impatient := filepath.Join(dir, "oc")
		must(t, os.WriteFile(impatient, []byte("#!/bin/sh\n[ \"$3\" = rollout ] || exec oc \"$@\"\n"), 0o700))
		mustShell(t, c, "make deploy IMG=a OVERLAY=service-ca COMPONENTS='fencing aws' OC="+impatient)

		export, _, _ := strings.Cut(documented(t, "Fencing with STS"), "ccoctl")
		got, _ := splitRequest(t, mustShell(t, c, "cd "+dir+"\n"+export+"cat requests/*"))
		if diff := cmp.Diff(fencing, got); diff != "" {
			t.Error(diff)
		}
	})
}

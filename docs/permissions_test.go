package docs_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// othersRoles is the heading of those that machineguard's own service account does not get.
const othersRoles = "Roles for others"

// grant is one verb on one resource, under a heading of the page.
type grant struct{ heading, namespace, resource, verb string }

func (g grant) String() string {
	return fmt.Sprintf("%s: %s %s in %s", g.heading, g.verb, g.resource, g.namespace)
}

func TestThePermissionsPageEqualsTheRoles(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(filepath.Join(root, "manifests"), os.DirFS("../manifests")); err != nil {
		t.Fatal(err)
	}
	components, err := os.ReadDir("../manifests/components")
	if err != nil {
		t.Fatal(err)
	}
	shipped := map[string]bool{}
	for _, component := range components {
		list := "manifests/components/" + component.Name()
		switch {
		case component.Name() == "fencing":
			continue
		case strings.Contains(read(t, "../"+list+"/kustomization.yaml"), "--cloud="):
			list += ", manifests/components/fencing"
		}
		for _, g := range grantsOf(t, root, "resources: [manifests/overlays/service-ca]\ncomponents: ["+list+"]\n") {
			shipped[g.String()] = true
		}
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(shipped)), listedGrants(read(t, "permissions.md"))); diff != "" {
		t.Errorf("-roles +page:\n%s", diff)
	}
}

func grantsOf(t *testing.T, root, kustomization string) (grants []grant) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(root, "kustomization.yaml"), []byte(kustomization), 0o600); err != nil {
		t.Fatal(err)
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), root)
	if err != nil {
		t.Fatal(err)
	}
	headings, roles := map[string]string{}, []rbacv1.Role{}
	for _, object := range built.Resources() {
		var role rbacv1.Role
		var binding rbacv1.RoleBinding
		switch content := []byte(object.MustYaml()); object.GetKind() {
		case "Role", "ClusterRole":
			err = yaml.Unmarshal(content, &role)
			roles = append(roles, role)
		case "RoleBinding", "ClusterRoleBinding":
			err = yaml.Unmarshal(content, &binding)
		}
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Name == "machineguard" }) {
			headings[binding.RoleRef.Name] = binding.RoleRef.Name
		}
	}
	for _, role := range roles {
		if headings[role.Name] == "" {
			headings[role.Name] = othersRoles
		}
		grants = append(grants, grantsOfRole(headings[role.Name], role)...)
	}
	return grants
}

func grantsOfRole(heading string, role rbacv1.Role) (grants []grant) {
	namespace := role.Namespace
	if role.Kind == "ClusterRole" {
		namespace = "All"
	}
	for _, rule := range role.Rules {
		for _, resource := range slices.Concat(rule.Resources, rule.NonResourceURLs) {
			if len(rule.ResourceNames) > 0 {
				resource += "[" + strings.Join(rule.ResourceNames, ",") + "]"
			}
			for _, verb := range rule.Verbs {
				grants = append(grants, grant{heading, namespace, resource, verb})
			}
		}
	}
	return grants
}

// listedGrants reads the tables that begin with a namespace.
func listedGrants(page string) (listed []string) {
	for _, section := range strings.Split(strings.NewReplacer("`", "", "**", "").Replace(page), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		_, table, _ := strings.Cut(section, "\n| Namespace | Resources | Verbs |")
		for row := range strings.Lines(table) {
			if !strings.HasPrefix(row, "| ") {
				continue
			}
			cells := strings.Split(row, "|")
			for namespace := range strings.FieldsSeq(cells[1]) {
				for resource := range strings.FieldsSeq(cells[2]) {
					for verb := range strings.FieldsSeq(cells[3]) {
						listed = append(listed, grant{heading, namespace, resource, verb}.String())
					}
				}
			}
		}
	}
	slices.Sort(listed)
	return listed
}

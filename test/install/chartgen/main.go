// Command chartgen writes the Helm chart's generated files from the kustomize sources in the folder that it is given.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
)

const (
	header    = "Generated from the kustomize sources by `make generate`. Do not edit."
	policyCRD = "guardpolicies.machineguard.io"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: chartgen MANIFESTS")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(manifests string) error {
	choices := choicesToBuild()
	objects, err := buildAll(manifests, choices)
	if err != nil {
		return err
	}
	files := map[string]string{}
	for _, o := range objects {
		if o.first.GetName() == policyCRD {
			if files["values.schema.json"], err = valuesSchema(o.first); err != nil {
				return err
			}
			if files["crds/guardpolicies.yaml"], err = firstCopy(o.first.DeepCopy()); err != nil {
				return err
			}
		}
		path := "templates/generated/" + strings.ToLower(o.first.GetKind()) + ".yaml"
		if files[path] == "" {
			files[path] = "{{- /* " + header + " */}}\n"
		}
		text, err := objectTemplate(o.forms, choices)
		if err != nil {
			return fmt.Errorf("%s: %w", o.first.CurId(), err)
		}
		files[path] += text
	}
	return write(filepath.Join(manifests, "chart"), files)
}

// firstCopy returns the CRD as Helm installs it before the templates.
func firstCopy(crd *resource.Resource) (string, error) {
	const why = `
# Helm needs this CRD before it can read the policy's template. It never upgrades this folder, so the CRD is a template
# too. This copy bears the release's marks, which lets that template take it over.
`
	labels, annotations := crd.GetLabels(), crd.GetAnnotations()
	labels["app.kubernetes.io/managed-by"] = "Helm"
	annotations["meta.helm.sh/release-name"] = "machineguard"
	annotations["meta.helm.sh/release-namespace"] = "machineguard"
	err := errors.Join(crd.SetLabels(labels), crd.SetAnnotations(annotations))
	return "# " + header + why + crd.MustYaml(), err
}

func write(chart string, files map[string]string) error {
	generated := filepath.Join(chart, "templates", "generated")
	errs := []error{os.RemoveAll(generated), os.MkdirAll(generated, 0o755)}
	for path, text := range files {
		errs = append(errs, os.WriteFile(filepath.Join(chart, path), []byte(text), 0o644))
	}
	return errors.Join(errs...)
}

// Command generate writes the schemas that check embeds: those of the CRDs, less descriptions and status.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func main() {
	data, err := schemas("../../..")
	if err == nil {
		err = os.WriteFile("schemas.json", data, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// schemas returns them by kind, given the checkout's root.
func schemas(root string) ([]byte, error) {
	module, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/openshift/api/machine/v1beta1").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the Machine API's module: %w", err)
	}
	stock := filepath.Join(strings.TrimSpace(string(module)), "zz_generated.crd-manifests", "0000_10_machine-api_01_")
	byKind := map[string]apiextensions.JSONSchemaProps{}
	// The preview CRDs have every field that some cluster knows.
	for _, file := range []string{
		stock + "machinehealthchecks.crd.yaml",
		stock + "machines-TechPreviewNoUpgrade.crd.yaml",
		stock + "machinesets-TechPreviewNoUpgrade.crd.yaml",
		filepath.Join(root, "manifests", "crds", "machineguard.io_guardpolicies.yaml"),
	} {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		var crd apiextensions.CustomResourceDefinition
		if err := yaml.Unmarshal(data, &crd); err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
		s := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		// The API server knows metadata without a schema, and ignores a status that is applied.
		delete(s.Properties, "metadata")
		delete(s.Properties, "status")
		byKind[crd.Spec.Names.Kind] = strip(*s)
	}
	data, err := json.MarshalIndent(byKind, "", " ")
	return append(data, '\n'), err
}

func strip(s apiextensions.JSONSchemaProps) apiextensions.JSONSchemaProps {
	s.Description, s.XMapType = "", nil
	if s.XIntOrString {
		s.AnyOf = nil
	}
	for name, property := range s.Properties {
		s.Properties[name] = strip(property)
	}
	if s.Items != nil {
		*s.Items.Schema = strip(*s.Items.Schema)
	}
	if s.AdditionalProperties != nil {
		*s.AdditionalProperties.Schema = strip(*s.AdditionalProperties.Schema)
	}
	return s
}

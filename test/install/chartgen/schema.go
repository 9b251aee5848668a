package main

import (
	"encoding/json"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/yaml"
)

type schema = apiextensions.JSONSchemaProps

// valuesSchema takes the policy's part from the CRD, so that Helm refuses what the API server would drop.
func valuesSchema(policyCRD *resource.Resource) (string, error) {
	var crd apiextensions.CustomResourceDefinition
	if err := yaml.Unmarshal([]byte(policyCRD.MustYaml()), &crd); err != nil {
		return "", err
	}
	values := schema{
		Schema: "http://json-schema.org/draft-07/schema#", Type: "object",
		Properties: map[string]schema{
			"image":  {Type: "string", Pattern: `^([a-zA-Z0-9][a-zA-Z0-9._:/@-]*)?$`},
			"policy": crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"],
			// Helm adds this one when the chart is another's dependency.
			"global": {Type: "object"},
		},
	}
	for _, o := range options {
		// A missing boolean is false, so that the values of an older release can be reused.
		if o.isBoolean() {
			values.Properties[o.name] = schema{Type: "boolean"}
			continue
		}
		property := schema{Type: "string"}
		for _, value := range o.values {
			property.Enum = append(property.Enum, apiextensions.JSON{Raw: []byte(`"` + value + `"`)})
		}
		values.Properties[o.name] = property
		values.Required = append(values.Required, o.name)
	}
	text, err := json.MarshalIndent(closed(values), "", "  ")
	return string(text) + "\n", err
}

// closed forbids unknown fields at every depth, and drops the rules that only the API server can run.
func closed(s schema) schema {
	s.XValidations = nil
	if len(s.Properties) > 0 {
		s.AdditionalProperties = &apiextensions.JSONSchemaPropsOrBool{Allows: false}
	}
	for name, property := range s.Properties {
		s.Properties[name] = closed(property)
	}
	if s.Items != nil {
		s.Items.Schema = new(closed(*s.Items.Schema))
	}
	return s
}

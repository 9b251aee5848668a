package schema

import (
	"reflect"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

const typeIntOrString = "int-or-string"

// here is the path that every validator is given, since one serves all the entries of a list.
const here = "value"

// shape is a schema made ready for use on many objects.
type shape struct {
	// typeName is empty for a value that is kept without being looked at.
	typeName string
	fallback any
	duration bool
	fields   map[string]*shape
	// each is the shape of a list's entries, or of a map's fields that are not named. Without it those are pruned.
	each *shape
	// limits is the API server's own validator for the constraints on this value alone. Most values have none.
	limits *validate.SchemaValidator
}

func compile(s spec.Schema) *shape {
	c := &shape{fallback: s.Default, duration: isDuration(s.Pattern), fields: map[string]*shape{}}
	if len(s.Type) > 0 {
		c.typeName = s.Type[0]
	}
	if s.Extensions["x-kubernetes-int-or-string"] == true {
		c.typeName = typeIntOrString
	}
	for name, property := range s.Properties {
		c.fields[name] = compile(property)
	}
	switch {
	case s.Items != nil:
		c.each = compile(*s.Items.Schema)
	case s.AdditionalProperties != nil:
		c.each = compile(*s.AdditionalProperties.Schema)
	case c.typeName == "":
		c.each = c
	case s.Extensions["x-kubernetes-preserve-unknown-fields"] == true:
		c.each = compile(spec.Schema{})
	}
	own := s.SchemaProps
	own.Ref = spec.Ref{}
	own.Type, own.Default, own.Properties, own.Items, own.AdditionalProperties = nil, nil, nil, nil, nil
	if !reflect.ValueOf(own).IsZero() {
		own.Type = s.Type
		c.limits = validate.NewSchemaValidator(&spec.Schema{SchemaProps: own}, nil, here, strfmt.Default)
	}
	return c
}

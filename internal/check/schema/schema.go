// Package schema does to an object what the API server does before admission: it prunes, defaults and validates.
package schema

import (
	_ "embed"
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/machineguard/machineguard/internal/check/document"
)

//go:generate go run ./generate

//go:embed schemas.json
var embedded []byte

// shapes is made on first use, so that the other commands pay nothing for it.
var shapes = sync.OnceValue(func() map[string]*shape {
	byKind := map[string]*shape{}
	for kind, s := range schemas() {
		s.Properties["metadata"] = metadata()
		byKind[kind] = compile(s)
	}
	return byKind
})

func schemas() map[string]spec.Schema {
	var byKind map[string]spec.Schema
	if err := json.Unmarshal(embedded, &byKind); err != nil {
		panic("the embedded schemas are broken: " + err.Error())
	}
	return byKind
}

// metadata knows every field of ObjectMeta, and the types of those that people write.
func metadata() spec.Schema {
	s := spec.Schema{}
	s.Typed("object", "")
	for field := range reflect.TypeFor[metav1.ObjectMeta]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch field.Type {
		case reflect.TypeFor[string]():
			s.SetProperty(name, *spec.StringProperty())
		case reflect.TypeFor[map[string]string]():
			s.SetProperty(name, *spec.MapProperty(spec.StringProperty().WithDefault("")))
		default:
			s.SetProperty(name, spec.Schema{})
		}
	}
	return s
}

const kindPolicy = "GuardPolicy"

// maxProblems bounds the work and the output for one object.
const maxProblems = 50

// Problem is something wrong with a field.
type Problem struct {
	Line           int
	Field, Message string
	// Dropped marks an unknown field, which oc apply drops in silence. Any other problem makes the object invalid,
	// and so does an unknown field in a GuardPolicy.
	Dropped bool
}

// Result is an object as the API server would hand it to a webhook.
type Result struct {
	// JSON is nil if the object is invalid.
	JSON     []byte
	Problems []Problem

	kind    string
	root    *document.Node
	invalid bool
}

// Apply takes a MachineHealthCheck, Machine, MachineSet or GuardPolicy.
func Apply(kind string, root *document.Node) Result {
	r := Result{kind: kind, root: root}
	object, _ := r.conform(root, shapes()[kind], "", root.Line).(map[string]any)
	if r.invalid {
		return r
	}
	r.validateMetadata(object)
	// Only JSON's own types are in it.
	encoded, _ := json.Marshal(object)
	if kind == kindPolicy {
		r.validatePolicy(encoded)
	}
	if !r.invalid {
		r.JSON = encoded
	}
	return r
}

func (r *Result) add(p Problem) {
	// The first cause of a refusal is kept even behind a flood of unknown fields.
	if len(r.Problems) < maxProblems || !r.invalid && !p.Dropped {
		r.Problems = append(r.Problems, p)
	}
	r.invalid = r.invalid || !p.Dropped
}

func (r *Result) refuse(field, message string) {
	if len(r.Problems) < maxProblems || !r.invalid {
		_, _, line := r.root.Find(field)
		r.add(Problem{Line: line, Field: field, Message: message})
	}
}

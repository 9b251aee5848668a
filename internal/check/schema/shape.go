package schema

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/text"
)

// anything is the schema of what is kept without being looked at.
var anything = &spec.Schema{}

// shape prunes, defaults and checks types. The API server's packages for this link CEL, and know no line numbers.
func (r *Result) shape(n *document.Node, s *spec.Schema, path string, line int) any {
	if want, ok := fits(n, s); !ok {
		message := mismatch(n, want)
		if n.Kind == document.Number && isDuration(s.Pattern) && n.Text != "0" {
			message = text.Clip(n.Text, 40) + " " + notADuration
		}
		r.add(Problem{Line: line, Field: path, Message: message})
		return nil
	}
	switch n.Kind {
	case document.Map:
		return r.shapeMap(n, s, path)
	case document.List:
		each := anything
		if s.Items != nil {
			each = s.Items.Schema
		}
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = r.shape(item, each, path+"["+strconv.Itoa(i)+"]", item.Line)
		}
		return items
	default:
		return n.Scalar
	}
}

func (r *Result) shapeMap(n *document.Node, s *spec.Schema, path string) map[string]any {
	prefix := ""
	if path != "" {
		prefix = path + "."
	}
	for _, repeat := range n.Repeats {
		r.add(Problem{Line: repeat.Line, Field: prefix + repeat.Key,
			Message: fmt.Sprintf("duplicate key, first on line %d: oc would silently keep only the last value; remove one", repeat.FirstLine)})
	}
	out := make(map[string]any, len(n.Fields))
	for _, f := range n.Fields {
		switch inner := fieldSchema(s, f.Key); {
		case path == "" && f.Key == "status":
		case inner == nil:
			r.add(Problem{Line: f.Line, Field: prefix + f.Key, Message: "unknown field, which the cluster drops" + r.guess(f.Key, s), Dropped: true})
		case f.Value.Kind != document.Null:
			out[f.Key] = r.shape(f.Value, inner, prefix+f.Key, f.Line)
		case inner.Default != nil:
			out[f.Key] = inner.Default
		}
	}
	for name := range s.Properties {
		if _, set := out[name]; !set && s.Properties[name].Default != nil {
			out[name] = s.Properties[name].Default
		}
	}
	return out
}

// fieldSchema returns nil for a field that is pruned.
func fieldSchema(s *spec.Schema, key string) *spec.Schema {
	if property, known := s.Properties[key]; known {
		return &property
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Schema
	}
	if len(s.Type) == 0 || s.Extensions["x-kubernetes-preserve-unknown-fields"] == true {
		return anything
	}
	return nil
}

const wantString = "a string"

func fits(n *document.Node, s *spec.Schema) (want string, ok bool) {
	_, whole := n.Scalar.(int64)
	switch {
	case s.Extensions["x-kubernetes-int-or-string"] == true:
		return `a whole number or a string, such as 2 or "40%"`, whole || n.Kind == document.String
	case s.Type.Contains("string"):
		return wantString, n.Kind == document.String
	case s.Type.Contains("integer"):
		return "a whole number", whole
	case s.Type.Contains("boolean"):
		return "true or false", n.Kind == document.Boolean
	case s.Type.Contains("array"):
		return `a list, with "- " before each entry`, n.Kind == document.List
	case s.Type.Contains("object"):
		return `a map of "key: value" lines`, n.Kind == document.Map
	}
	return "", true
}

func mismatch(n *document.Node, want string) string {
	switch {
	case n.Kind == document.String:
		return fmt.Sprintf("%s is a string, but it must be %s", text.Quote(n.Text), want)
	case n.Kind == document.Null:
		return "is empty, but it must be " + want
	case n.Scalar == nil:
		return fmt.Sprintf("is a %s, but it must be %s", n.Kind, want)
	case want != wantString:
		return fmt.Sprintf("%s is a %s, but it must be %s", text.Clip(n.Text, 40), n.Kind, want)
	}
	return fmt.Sprintf("unquoted %s is a %s, but it must be a string; use quotes: %s", text.Clip(n.Text, 40), n.Kind, text.Quote(n.Text))
}

// guess names the field that was probably meant.
func (r *Result) guess(key string, s *spec.Schema) string {
	if len(r.Problems) >= maxProblems {
		return ""
	}
	known := slices.Sorted(maps.Keys(s.Properties))
	for _, name := range known {
		if Resembles(key, name) {
			return "; did you mean " + name + "?"
		}
	}
	return "; check its indentation, or use one of " + text.List(known, 8)
}

// Resembles reports whether a word is a name but for its case and a slip or two.
func Resembles(word, name string) bool {
	return within(strings.ToLower(word), strings.ToLower(name), min(len(name)/3, 2))
}

func within(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return edits > 0 && (within(a[1:], b, edits-1) || within(a, b[1:], edits-1) || within(a[1:], b[1:], edits-1) ||
		swapped && within(a[2:], b[2:], edits-1))
}

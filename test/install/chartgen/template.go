package main

import (
	"errors"
	"strings"

	"sigs.k8s.io/yaml"
)

// templating escapes the alerts' and the dashboard's own braces, and takes the image from the values.
var templating = strings.NewReplacer(
	"{{", `{{ "{{" }}`,
	"image: registry.invalid/machineguard", `image: {{ required "set image: none is published" .Values.image | quote }}`)

// objectTemplate writes an object once. What only some choices have stands under a condition, as far in as it can.
func objectTemplate(object forms, possible []choice) (string, error) {
	var w templateWriter
	text := w.when(object, possible, "---\n"+w.fields(object))
	return text, w.err
}

// templateWriter collects its errors, so that its methods can return text alone.
type templateWriter struct{ err error }

func (w *templateWriter) fields(parent forms) string {
	var text strings.Builder
	for _, f := range parent.fields() {
		text.WriteString(w.when(f.forms, parent.choices(), w.field(f)))
	}
	return text.String()
}

func (w *templateWriter) field(f field) string {
	if len(f.forms.byValue()) > 1 {
		if len(f.forms.fields()) > 0 {
			return f.key + ":\n" + indent(w.fields(f.forms))
		}
		if len(f.forms.items()) > 0 {
			return f.key + ":\n" + w.items(f.forms)
		}
	}
	return w.alternatives(f.forms, func(value any) any { return map[string]any{f.key: value} })
}

func (w *templateWriter) items(list forms) string {
	var text strings.Builder
	for _, item := range list.items() {
		text.WriteString(w.when(item, list.choices(), w.item(item)))
	}
	return text.String()
}

func (w *templateWriter) item(item forms) string {
	if len(item.byValue()) > 1 && len(item.fields()) > 0 {
		// The dash has a line of its own, because the first field may be under a condition.
		return "-\n" + indent(w.fields(item))
	}
	return w.alternatives(item, func(value any) any { return []any{value} })
}

// alternatives writes each value whole, in the map or list that wrap puts around it.
func (w *templateWriter) alternatives(all forms, wrap func(value any) any) string {
	var text strings.Builder
	for _, equal := range all.byValue() {
		plain, err := yaml.Marshal(wrap(equal[0].value))
		w.err = errors.Join(w.err, err)
		text.WriteString(w.when(equal, all.choices(), templating.Replace(string(plain))))
	}
	return text.String()
}

// when puts text under a condition, unless every possible choice has it.
func (w *templateWriter) when(having forms, possible []choice, text string) string {
	if len(having) == len(possible) {
		return text
	}
	test, err := condition(having.choices(), possible)
	w.err = errors.Join(w.err, err)
	return "{{- if " + test + " }}\n" + text + "{{- end }}\n"
}

func indent(text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" {
			indented.WriteString("  ")
		}
		indented.WriteString(line)
	}
	return indented.String()
}

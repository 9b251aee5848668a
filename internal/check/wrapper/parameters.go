package wrapper

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/machineguard/machineguard/internal/check/document"
)

var (
	inString = regexp.MustCompile(`\$\{\w+\}`)
	// asValue must be the whole string. The parameter is then read as JSON, so it can be a number.
	asValue = regexp.MustCompile(`^\$\{\{(\w+)\}\}$`)
)

// template does what oc process does when it is given no parameters. One that has no default is unknown.
func (o *Opened) template(n *document.Node, c Context) {
	values := map[string]string{}
	for _, p := range n.Get("parameters").Entries() {
		if values[p.Word("name")] = p.Word("value"); p.Word("value") == "" {
			values[p.Word("name")] = Unknown
		}
	}
	expand := func(s string) string {
		return inString.ReplaceAllStringFunc(s, func(use string) string {
			if value, declared := values[use[2:len(use)-1]]; declared && o.budget.Spend(len(value)) {
				return value
			}
			return use
		})
	}
	for _, object := range n.Get("objects").Entries() {
		o.Read[object] = true
		// oc process drops a namespace that is not a parameter.
		if meta := object.Get("metadata"); meta.Get("namespace") != nil && !strings.Contains(meta.Word("namespace"), "${") {
			object = object.With("metadata", meta.With("namespace", nil))
		}
		if !o.budget.Spend(object.Size) {
			return
		}
		o.add(c, object.Rewrite(func(n *document.Node) {
			for i, f := range n.Fields {
				n.Fields[i].Key = expand(f.Key)
			}
			if n.Kind != document.String || !strings.Contains(n.Text, "${") {
				return
			}
			typed := n.Text
			n.Text = expand(asValue.ReplaceAllString(typed, "$${$1}"))
			if n.Scalar = n.Text; asValue.MatchString(typed) && json.Valid([]byte(n.Text)) {
				if parsed, _ := document.ParseAll([]byte("[" + n.Text + "]")); len(parsed) == 1 {
					*n = *parsed[0].Items[0].MovedTo(n)
				}
			}
		}))
	}
}

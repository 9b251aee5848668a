package check

import (
	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/config"
)

const annotationPrefix = "machineguard.io/"

// checkAnnotations warns of those that were meant for us, and that nothing will read.
func (o *object) checkAnnotations(n *document.Node) {
	o.checkAnnotationsAt(n, "metadata.annotations", o.Kind)
	if o.Kind == kindMachineSet {
		o.checkAnnotationsAt(n, "spec.template.metadata.annotations", kindMachine)
	}
}

func (o *object) checkAnnotationsAt(n *document.Node, field, kind string) {
	const enough = 50
	found, _, _ := n.Find(field)
	if found == nil {
		return
	}
	for _, f := range found.Fields {
		if strays := config.StrayAnnotations(kind, map[string]string{f.Key: f.Value.Text}); len(strays) > 0 && len(o.Findings) < enough {
			o.add(Finding{File: f.Value.File, Line: f.Line, Severity: SeverityWarning, Field: field, Message: strays[0].String()})
		}
	}
}

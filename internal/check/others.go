package check

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/wrapper"
	"github.com/machineguard/machineguard/internal/text"
)

const renderIt = "; check what it renders"

// open takes what somebody else's object delivers, and points out the health checks in it that go unjudged.
func (p *piece) open(c wrapper.Content, id identity) {
	n, what := c.Node, text.Clip(id.kind, 63)
	opened := wrapper.Open(n, id.kind, p.file, c.Context, &p.budget)
	switch {
	case id.kind == "":
		what = "document that is not a Kubernetes object"
	case strings.HasSuffix(id.group(), "cluster.x-k8s.io"):
		what += " of the Cluster API"
	}
	if len(opened.Contents) == 0 {
		p.skipped = append(p.skipped, what)
	}
	for _, inner := range opened.Contents {
		switch {
		case inner.Err == nil:
			p.take(inner, identity{})
		case !mentionsOurs([]byte(inner.Node.Text + inner.Node.Word("kind"))):
		case errors.As(inner.Err, new(wrapper.TemplateError)):
			p.passOver(n, what, inner.Err.Error()+", so that is not judged"+renderIt).Findings[0].Line = inner.Node.Line
		default:
			p.errors = append(p.errors, Error{fileOf(inner.Node, p.file), inner.Node.Line, inner.Err.Error()})
		}
	}
	s := search{piece: p, read: opened.Read, what: what}
	for _, item := range n.Items {
		if isHealthCheck(item) && !c.Wrapped() {
			p.refuse(item, kindHealthCheck, item.Line, "", `is in a bare list, which oc cannot read; use "kind: List" with items, or "---" between documents`)
		} else {
			s.look(item)
		}
	}
	s.fields(n, true)
}

// search goes through the parts of a document that have not been read.
type search struct {
	*piece
	read map[*document.Node]bool
	what string
}

// checkInText matches a health check in YAML, JSON, Jsonnet or Terraform, and a command that patches one.
var checkInText = regexp.MustCompile(`kind\\?["']? *[:=] *\\?["']?MachineHealthCheck\b|(?i:patch +machinehealthcheck)`)

// findCheck returns the start and end of a health check's mark in text that is not parsed, or nil.
func findCheck(text string) []int {
	// The plain searches are much faster than the pattern.
	if !strings.Contains(text, "spec") || !mentionsOurs([]byte(text)) || strings.Contains(text, "cluster.x-k8s.io/v") {
		return nil
	}
	return checkInText.FindStringIndex(text)
}

func (s search) look(n *document.Node) {
	switch {
	case s.read[n]:
	case isHealthCheck(n) || patchesHealthCheck(n):
		s.passOver(n, kindHealthCheck, "is inside a "+s.what+", and is not judged; check what that renders")
	case findCheck(n.Text) != nil:
		s.passOver(n, kindHealthCheck, "is text inside a "+s.what+", and is not judged; check what that renders")
	default:
		for _, item := range n.Items {
			s.look(item)
		}
		s.fields(n, false)
	}
}

// fields also refuses a duplicate key that may hide a health check: any in a wrapper, and a second kind anywhere.
func (s search) fields(n *document.Node, root bool) {
	if i := slices.IndexFunc(n.Repeats, func(r document.Repeat) bool { return len(s.read) > 0 || root && r.Key == "kind" }); i >= 0 {
		s.refuse(n, s.what, n.Repeats[i].Line, n.Repeats[i].Key, joined)
	}
	for _, f := range n.Fields {
		if f.Key != "kubectl.kubernetes.io/last-applied-configuration" && f.Key != "status" {
			s.look(f.Value)
		}
	}
}

// isHealthCheck is false for a mere reference to one, which gives no fields. Kyverno and Ansible have keys of their own for those.
func isHealthCheck(n *document.Node) bool {
	return n.Word("kind") == kindHealthCheck && !strings.Contains(n.Word("apiVersion")+n.Word("api_version"), "cluster.x-k8s.io") &&
		slices.ContainsFunc([]string{"metadata", "spec", "data", "definition", "resource_definition", "inline", "src", "template", "patch"},
			func(key string) bool { return n.Get(key) != nil })
}

// patchesHealthCheck knows a patch by its target, as Flux and Argo CD give it, or by the field that matters most.
func patchesHealthCheck(n *document.Node) bool {
	return n.Get("patch") != nil && n.Get("target").Word("kind") == kindHealthCheck ||
		n.Get("kind") == nil && n.Get("spec", "maxUnhealthy") != nil
}

func (p *piece) skipRemoved(n *document.Node, id identity) {
	if id.kind == kindHealthCheck {
		p.removals++
		p.passOver(n, kindHealthCheck, "is to be removed (mustnothave), and is not judged")
	} else {
		p.skipped = append(p.skipped, text.Clip(id.kind, 63)+" that is to be removed")
	}
}

func (p *piece) passOver(n *document.Node, kind, why string) *object {
	o := newObject(p.file, kind, n)
	o.skip(Finding{Line: n.Line, Message: why})
	p.objects = append(p.objects, o)
	return o
}

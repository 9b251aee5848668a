// Package wrapper takes objects out of those that deliver them to clusters: ACM policies, ManifestWorks, Hive sync
// sets and OpenShift Templates.
package wrapper

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/machineguard/machineguard/internal/check/document"
)

// Context is what the wrappers around an object say of it. The zero value is that of an object in no wrapper.
type Context struct {
	// Audience is the same for objects that are known to go to the same clusters.
	Audience string
	// Templated is true where "{{ }}" in a string is an expression.
	Templated bool
	// Conditional is true for an object that a template may give any number of times.
	Conditional bool

	// action is the remediationAction of the ACM Policy around it.
	action   string
	inPolicy bool
}

// Content is one thing that a wrapper holds.
type Content struct {
	Context
	// Node is the object. For a patch it has only what names the target.
	Node  *document.Node
	Patch *Patch
	// Removed is true if the wrapper deletes the object.
	Removed bool
	// Err says why Node could not be read. It is a TemplateError if the text may be sound once it is rendered.
	Err error
}

// Opened is a wrapper taken apart.
type Opened struct {
	Contents []Content
	// Read holds the nodes that Contents came from. Nothing else in the wrapper has been looked at.
	Read map[*document.Node]bool

	budget *Budget
}

// Budget is the bytes that a document may still grow by, through aliases, parameters and branches.
type Budget int

// ErrBudget is the error of a document that has spent its Budget.
var ErrBudget = errors.New("has aliases, templates or tiny objects that expand to over 20 times its size")

// Spend reports whether there was enough left.
func (b *Budget) Spend(bytes int) bool {
	*b -= Budget(bytes)
	return *b >= 0
}

// Open finds no contents in an object that is not a wrapper. It goes by the kind and the fields, whatever the API version.
func Open(n *document.Node, kind, file string, c Context, budget *Budget) Opened {
	o := Opened{Read: map[*document.Node]bool{}, budget: budget}
	spec, meta := n.Get("spec"), n.Get("metadata")
	name := kind + " " + meta.Word("namespace") + "/" + meta.Word("name")
	switch kind {
	case "Policy":
		c = c.within(name)
		c.action, c.inPolicy = spec.Word("remediationAction"), true
		for _, template := range spec.Get("policy-templates").Entries() {
			o.add(c, template.Get("objectDefinition"))
		}
	case "ConfigurationPolicy":
		if !c.inPolicy {
			c = c.within(name)
		}
		const disable = "policy.open-cluster-management.io/disable-templates"
		disabled, _ := strconv.ParseBool(meta.Get("annotations").Word(disable))
		c.Templated = c.Templated || !disabled
		o.configurationPolicy(spec, c)
	case "":
		// A PolicyGenerator's manifest may be a ConfigurationPolicy's spec alone, with nothing to say where it goes.
		c.Templated = true
		o.configurationPolicy(n, c.within("manifest in "+file))
	case "PolicyGenerator":
		// Its manifests are files like any others.
		for _, policy := range n.Get("policies").Entries() {
			for _, manifest := range policy.Get("manifests").Entries() {
				o.generatorPatches(manifest, c.within(fmt.Sprint(file, manifest.Line)))
			}
		}
	case "ManifestWork":
		// Its namespace is the name of its cluster.
		o.add(c.within("cluster "+meta.Word("namespace")), spec.Get("workload", "manifests").Entries()...)
	case "ManifestWorkReplicaSet":
		o.add(c.within(name), spec.Get("manifestWorkTemplate", "workload", "manifests").Entries()...)
	case "SyncSet":
		o.syncSet(spec, c.within("clusters "+meta.Word("namespace")+words(spec.Get("clusterDeploymentRefs"))))
	case "SelectorSyncSet":
		o.syncSet(spec, c.within("clusters with"+words(spec.Get("clusterDeploymentSelector"))))
	case "Template":
		o.template(n, c.within(name))
	}
	return o
}

// Wrapped reports whether there is any wrapper around the object.
func (c Context) Wrapped() bool { return c.Audience != "" }

func (c Context) within(audience string) Context {
	c.Audience += "/" + audience
	return c
}

// words gives equal text for equal values.
func words(n *document.Node) string {
	if n == nil {
		return ""
	}
	var all []string
	for _, item := range n.Items {
		all = append(all, words(item))
	}
	for _, f := range n.Fields {
		all = append(all, f.Key+words(f.Value))
	}
	slices.Sort(all)
	return "(" + n.Text + strings.Join(all, "") + ")"
}

func (o *Opened) add(c Context, objects ...*document.Node) {
	for _, n := range objects {
		if n != nil {
			o.Read[n] = true
			o.Contents = append(o.Contents, Content{Context: c, Node: n})
		}
	}
}

func (o *Opened) configurationPolicy(spec *document.Node, c Context) {
	// A Policy's action overrides those of its templates, and the default is only to inform.
	action := cmp.Or(c.action, spec.Word("remediationAction"), "inform")
	enforced := !strings.EqualFold(action, "inform")
	c.action, c.inPolicy = "", false
	for _, entry := range spec.Get("object-templates").Entries() {
		o.objectTemplate(entry, c, enforced)
	}
	raw := spec.Get("object-templates-raw")
	if raw == nil || raw.Kind != document.String {
		return
	}
	o.Read[raw] = true
	text := ParseString(raw, c.Templated, o.budget)
	if text.Err != nil {
		o.Contents = append(o.Contents, Content{Context: c, Node: raw, Err: text.Err})
	}
	c.Conditional = c.Conditional || text.Conditional
	for i, list := range text.Versions {
		version := c
		if len(text.Versions) > 1 {
			version = c.within(fmt.Sprint(raw.Line, " branch ", i))
		}
		if list.Kind != document.List {
			o.add(version, list)
		}
		for _, entry := range list.Items {
			if entry.Get("objectDefinition") == nil {
				o.add(version, entry)
			}
			o.objectTemplate(entry, version, enforced)
		}
	}
}

func (o *Opened) objectTemplate(entry *document.Node, c Context, enforced bool) {
	n := entry.Get("objectDefinition")
	if n == nil {
		return
	}
	o.Read[n] = true
	content := Content{Context: c, Node: n}
	namedCheck := n.Word("kind") == "MachineHealthCheck" && n.Get("metadata").Word("name") != ""
	switch compliance := strings.ToLower(entry.Word("complianceType")); {
	case compliance == "mustnothave":
		content.Removed = true
	case compliance == "musthave" && (Partial(n) || namedCheck && !Hides(c.MarkExpressions(n), "metadata", "name")):
		content.Patch = &Patch{body: n, adds: true, Creates: namedCheck && (enforced || !Partial(n))}
	}
	o.Contents = append(o.Contents, content)
}

// generatorPatches knows a health check's patch by its fields, since one whose manifest has one object need not name it.
func (o *Opened) generatorPatches(manifest *document.Node, c Context) {
	c.Templated = true
	for _, patch := range manifest.Get("patches").Entries() {
		target := patch.With("apiVersion", cmp.Or(patch.Get("apiVersion"), patch.Saying(Unknown)))
		sets := func(key string) bool { return patch.Get("spec", key) != nil }
		if slices.ContainsFunc([]string{"maxUnhealthy", "unhealthyConditions", "nodeStartupTimeout", "selector"}, sets) {
			target = target.With("kind", cmp.Or(patch.Get("kind"), patch.Saying("MachineHealthCheck")))
		}
		merge := MergePatch(patch)
		if sets("replicas") && target.Get("kind") == nil && strings.Contains(strings.ToLower(manifest.Word("path")), "machine") {
			target = target.With("kind", patch.Saying("MachineSet"))
			merge.Caveat = "is resized by a patch with no kind, so the checks may be judged at another size; give its kind and name"
		}
		o.Read[patch] = true
		o.Contents = append(o.Contents, Content{Context: c, Node: target, Patch: merge})
	}
}

// Partial reports whether an object lacks what any whole one has, and so is meant for one that exists.
func Partial(n *document.Node) bool {
	switch n.Word("kind") {
	case "MachineHealthCheck", "MachineSet":
		return n.Get("spec", "selector") == nil || n.Get("metadata").Word("name") == ""
	case "Machine":
		return n.Get("spec", "providerSpec") == nil
	}
	return false
}

func (o *Opened) syncSet(spec *document.Node, c Context) {
	templated := func(field string) Context {
		own := c
		own.Templated = c.Templated || spec.Get(field) != nil && spec.Get(field).Scalar == true
		return own
	}
	o.add(templated("enableResourceTemplates"), spec.Get("resources").Entries()...)
	c = templated("enablePatchTemplates")
	for _, entry := range spec.Get("patches").Entries() {
		o.Read[entry] = true
		meta := entry.Empty(document.Map).With("name", entry.Get("name")).With("namespace", entry.Get("namespace"))
		target := entry.Empty(document.Map).With("apiVersion", entry.Get("apiVersion")).With("kind", entry.Get("kind")).With("metadata", meta)
		text := Parsed{Err: errors.New("has no patch, which must be a string")}
		if body := entry.Get("patch"); body != nil && body.Kind == document.String {
			text = ParseString(body, c.Templated, o.budget)
		}
		if text.Err != nil {
			o.Contents = append(o.Contents, Content{Context: c, Node: target, Err: text.Err})
		}
		for _, body := range text.Versions {
			patch := MergePatch(body)
			if cmp.Or(entry.Word("patchType"), "strategic") == "strategic" {
				patch.Caveat = "has a strategic patch, Hive's default, which a custom resource refuses; set patchType to merge or json"
			}
			o.Contents = append(o.Contents, Content{Context: c, Node: target, Patch: patch})
		}
	}
}

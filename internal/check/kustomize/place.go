package kustomize

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/wrapper"
)

// sources gives built objects back the files and lines that kustomize forgets.
type sources struct {
	shown func(string) string
	// objects holds the documents of each file that was read, with Lists taken apart.
	objects map[string][]*document.Node
	// edits holds what the patches set, by key, in the order in which they were read.
	edits map[string][]edit
	// checkPatches are the patches of health checks.
	checkPatches []wrapper.Content
}

type edit struct {
	document.Field
	// target is the name of the object to patch, if the patch gives one.
	target string
}

func newSources(d *disk, shown func(string) string) *sources {
	s := &sources{shown: shown, objects: map[string][]*document.Node{}, edits: map[string][]edit{}}
	for _, file := range d.order {
		// What kustomize could read and we cannot merely has no lines.
		nodes, _ := document.ParseAll(d.texts[file])
		for _, n := range nodes {
			n = n.Moved(shown(file), func(line int) int { return line })
			s.objects[file] = append(append(s.objects[file], n), n.Get("items").Entries()...)
		}
	}
	// A kustomization is read before its bases, and patches after them.
	for _, file := range slices.Backward(d.order) {
		if IsFile(file) && len(s.objects[file]) > 0 {
			s.addPatches(s.objects[file][0], path.Dir(file))
		}
	}
	return s
}

func (s *sources) addPatches(kustomization *document.Node, dir string) {
	for _, key := range []string{"patchesStrategicMerge", "patches", "patchesJson6902"} {
		for _, entry := range kustomization.Get(key).Entries() {
			bodies := s.objects[document.RealPath(path.Join(dir, cmp.Or(entry.Word("path"), entry.Text)))]
			if bodies == nil {
				bodies = wrapper.ParseString(cmp.Or(entry.Get("patch"), entry), false, new(wrapper.Budget(1<<20))).Versions
			}
			for _, body := range bodies {
				target := cmp.Or(entry.Get("target"), body.Get("metadata"), body)
				s.addEdits(body, target.Word("name"))
				if kind := cmp.Or(target.Word("kind"), body.Word("kind")); kind == "MachineHealthCheck" && body.Word("$patch") == "" {
					named := target.With("apiVersion", target.Saying(wrapper.Unknown)).With("kind", target.Saying(kind)).With("metadata", target)
					patch := wrapper.Content{Context: wrapper.Context{Audience: "patch"}, Node: named, Patch: wrapper.MergePatch(body)}
					s.checkPatches = append(s.checkPatches, patch)
				}
			}
		}
	}
}

func (s *sources) addEdits(n *document.Node, target string) {
	if value := n.Get("value"); value != nil && n.Get("op") != nil {
		key := path.Base(n.Word("path"))
		s.edits[key] = append(s.edits[key], edit{document.Field{Key: key, Line: value.Line, Value: value}, target})
	}
	for _, item := range n.Items {
		s.addEdits(item, target)
	}
	for _, f := range n.Fields {
		s.edits[f.Key] = append(s.edits[f.Key], edit{f, target})
		s.addEdits(f.Value, target)
	}
}

// place finds the object in the file that it came from. Prefixes and suffixes may have been added to its name.
func (s *sources) place(built *document.Node, file string) *document.Node {
	name := built.Get("metadata").Word("name")
	origin, best := &document.Node{File: s.shown(file), Line: 1}, -1
	for _, n := range s.objects[document.RealPath(file)] {
		typed, fit := n.Get("metadata").Word("name"), 0
		if strings.Contains(name, typed) {
			fit = len(typed)
		}
		if n.Word("kind") == built.Word("kind") && fit > best {
			origin, best = n, fit
		}
	}
	return s.move(built, origin, name)
}

// move gives a value the place of its source, and each field that differs that of the last patch to set it so.
func (s *sources) move(built, source *document.Node, name string) *document.Node {
	out := *built
	out.File, out.Line, out.Block = source.File, source.Line, source.Block && source.Text == built.Text
	out.Items, out.Fields = slices.Clone(built.Items), slices.Clone(built.Fields)
	for i, item := range out.Items {
		from := source.Empty(document.Null)
		if i < len(source.Items) {
			from = source.Items[i]
		}
		out.Items[i] = s.move(item, from, name)
	}
	typed := map[string]document.Field{}
	for _, f := range source.Fields {
		typed[f.Key] = f
	}
	for i, f := range out.Fields {
		from, found := typed[f.Key]
		if !found {
			from = document.Field{Line: source.Line, Value: source.Empty(document.Null)}
		}
		if !document.Equal(from.Value, f.Value) {
			from = s.lastEdit(f, name, from)
		}
		out.Fields[i].Line, out.Fields[i].Value = from.Line, s.move(f.Value, from.Value, name)
	}
	return &out
}

// lastEdit prefers a patch that names the object, since a target may also be a pattern or a label.
func (s *sources) lastEdit(f document.Field, name string, otherwise document.Field) document.Field {
	named := false
	for _, e := range s.edits[f.Key] {
		if names := strings.Contains(name, e.target); (names || !named) && document.Equal(e.Value, f.Value) {
			otherwise, named = e.Field, names
		}
	}
	return otherwise
}

package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/wrapper"
	"github.com/machineguard/machineguard/internal/text"
)

// build takes the top kustomization last.
func (b *Builder) build(dir string, all []*folder) Build {
	top := all[len(all)-1]
	shown := func(path string) string {
		relative, err := filepath.Rel(top.dir, path)
		if spelt := filepath.Join(dir, relative); err == nil && document.RealPath(spelt) == document.RealPath(path) {
			return spelt
		}
		return path
	}
	out := Build{Folder: dir, File: shown(top.file), Component: top.safe.Kind == types.ComponentKind}
	disk := &disk{FileSystem: filesys.MakeFsOnDisk(), builder: b, allowance: 1 << 17, texts: map[string][]byte{}, data: map[string]bool{}}
	for _, f := range all {
		f.wanted = f.wanted || slices.ContainsFunc(f.inner, func(used *folder) bool { return used.wanted })
		out.Incomplete = out.Incomplete || !f.wanted && (f.leftOut != nil || f.err != nil || f.lacksFile)
		for _, note := range f.leftOut {
			if f.wanted {
				note.File = shown(note.File)
				out.LeftOut = append(out.LeftOut, note)
			}
		}
		for _, path := range f.data {
			disk.data[path] = true
		}
		if f.err != nil {
			out.Failure = failure(shown(f.file), f.err)
		}
	}
	out.Unwanted = !top.wanted
	if out.Unwanted || out.Failure != nil {
		return out
	}
	if slices.ContainsFunc(all, func(f *folder) bool { return f.safe.OpenAPI != nil }) {
		// kustomize keeps a schema in a global, where the next build would find it.
		defer openapi.ResetOpenAPI()
	}
	var err error
	if out.Objects, err = disk.build(top.dir, shown, out.Incomplete || out.LeftOut != nil); disk.refusal != nil {
		out.Failure = failure(shown(disk.refused), disk.refusal)
	} else if err != nil {
		out.Failure = &Note{File: out.File, Message: "cannot be built: " + text.Ending(strings.ReplaceAll(err.Error(), top.dir, dir))}
	}
	return out
}

func failure(file string, err error) *Note {
	if inText := (*document.Error)(nil); errors.As(err, &inText) {
		return &Note{File: file, Line: inText.Line, Message: inText.Message}
	}
	return &Note{File: file, Message: err.Error()}
}

// disk is all that kustomize sees of the files. It hands over only kustomizations that have been made local.
type disk struct {
	filesys.FileSystem
	builder *Builder
	// allowance bounds the reading of the same files again, as bases that each use the next twice double the work.
	allowance int
	// texts holds what has been read, and order the paths as they were first read.
	texts map[string][]byte
	order []string
	data  map[string]bool
	// refusal is why the file refused was not handed over. kustomize would bury it among other errors.
	refused string
	refusal error
}

func (d *disk) build(dir string, shown func(string) string, incomplete bool) (objects []wrapper.Content, err error) {
	defer func() {
		// kustomize panics on some malformed objects.
		if cause := recover(); cause != nil {
			objects, err = nil, fmt.Errorf("kustomize failed: %v", cause)
		}
	}()
	// kustomize writes there about each deprecated field, and has no setting to stop it.
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = nil
	// Without this, a few "copy" operations fill the memory.
	jsonpatch.AccumulatedCopySizeLimit = 1 << 20
	options := krusty.MakeDefaultOptions()
	// The restriction would resolve links before ReadFile sees a kustomization's name. Flux lifts it too.
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(d, dir)
	if err != nil {
		return nil, err
	}
	sources := newSources(d, shown)
	for _, r := range built.Resources() {
		origin, err := r.GetOrigin()
		if err = errors.Join(err, r.SetOrigin(nil)); err != nil {
			return nil, err
		}
		encoded, err := r.AsYAML()
		if err != nil {
			return nil, err
		}
		if !d.builder.Wanted(encoded) {
			continue
		}
		nodes, problem := document.ParseAll(encoded)
		if problem != nil {
			return nil, fmt.Errorf("%s %s", r.CurId(), problem.Message)
		}
		file := d.builder.folder(dir).file
		if origin != nil {
			file = filepath.Join(dir, origin.Path, origin.ConfiguredIn)
		}
		objects = append(objects, wrapper.Content{Node: sources.place(nodes[0], file)})
		sources.checkPatches = slices.DeleteFunc(sources.checkPatches, func(patch wrapper.Content) bool {
			return r.GetKind() == patch.Node.Word("kind") && strings.Contains(r.GetName(), patch.Node.Get("metadata").Word("name"))
		})
	}
	if incomplete {
		// kustomize says nothing of a patch whose target it does not find.
		objects = append(objects, sources.checkPatches...)
	}
	return objects, nil
}

// ReadFile implements filesys.FileSystem.
func (d *disk) ReadFile(path string) ([]byte, error) {
	if d.refusal != nil {
		return nil, d.refusal
	}
	if d.IsDir(path) || !d.Exists(path) {
		return nil, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	}
	text, err := d.read(path)
	if err == nil && IsFile(path) {
		f := d.builder.folder(document.RealPath(filepath.Dir(path)))
		if err = f.err; err == nil {
			text, err = json.Marshal(f.safe)
		}
	}
	if err != nil {
		d.refused, d.refusal = path, err
	}
	return text, err
}

func (d *disk) read(path string) ([]byte, error) {
	const perFile = 500
	path = document.RealPath(path)
	if text, again := d.texts[path]; again {
		if d.allowance -= perFile + len(text); d.allowance < 0 {
			return nil, errors.New("is used so often that the build expands to over 20 times the size of its files")
		}
		return text, nil
	}
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	if !d.data[path] && hasAliases(string(text)) {
		if _, problem := document.ParseAll(text); problem != nil {
			return nil, problem
		}
	}
	d.builder.used[path] = d.builder.Wanted(text)
	d.texts[path], d.order, d.allowance = text, append(d.order, path), d.allowance+20*len(text)
	return text, nil
}

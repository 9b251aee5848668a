// Package kustomize builds kustomizations with kustomize's own library, from local files alone.
package kustomize

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/wrapper"
)

// IsFile reports whether a file has a kustomization's name.
func IsFile(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// Beside returns the kustomization file that a file may be a patch of: the one in its folder or, for a folder named
// patches, in the one above. It returns "" if there is none.
func Beside(path string) string {
	dir := filepath.Dir(path)
	if filepath.Base(dir) == "patches" {
		return cmp.Or(fileIn(dir), fileIn(filepath.Dir(dir)))
	}
	return fileIn(dir)
}

func fileIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// Builder reads kustomizations. It knows each file and folder by its real path.
type Builder struct {
	// Wanted reports whether text may hold an object that the caller cares for.
	Wanted func(text []byte) bool

	folders map[string]*folder
	// used holds the files that some kustomization names or reads, and whether each is Wanted.
	used map[string]bool
}

// Build is a top kustomization: one that no other among the inputs uses.
type Build struct {
	// Folder, File and the files of what follows are spelt from the path that was given.
	Folder, File string
	// Objects are those that are Wanted, and the patches of checks that were left out. Each value has the place where it was typed.
	Objects []wrapper.Content
	// LeftOut says what the build had to do without, where that may matter. Incomplete is true if anything else is lacking.
	LeftOut    []Note
	Incomplete bool
	// Failure is set if there are no Objects because the build failed.
	Failure *Note
	// Component is true if it is meant to be part of another, and Unwanted if there was no reason to build it.
	Component, Unwanted bool
}

// Note is a remark on a place in a file.
type Note struct {
	File    string
	Line    int
	Message string
	// Command, if given the folder, would build what was left out.
	Command string
}

// folder is a kustomization that has been made safe to build.
type folder struct {
	dir, file string
	typed     *document.Node
	safe      types.Kustomization
	err       error
	leftOut   []Note
	// inner are the kustomizations that it uses, and isInner is true if one uses it.
	inner   []*folder
	isInner bool
	// data holds the files that it puts into ConfigMaps and Secrets.
	data, patches []string
	// wanted is true if a file of its own is Wanted, or if one that cannot be read is named as if it were.
	wanted, lacksFile bool
}

// BuildTops builds the top ones among some kustomization files.
func (b *Builder) BuildTops(files []string) []Build {
	b.folders, b.used = map[string]*folder{}, map[string]bool{}
	for _, file := range files {
		b.folder(document.RealPath(filepath.Dir(file)))
	}
	var builds []Build
	reached := map[*folder]bool{}
	// The second round finds those that use only each other, so that kustomize reports the cycle.
	for _, cyclic := range []bool{false, true} {
		for _, file := range files {
			if f := b.folder(document.RealPath(filepath.Dir(file))); !reached[f] && f.isInner == cyclic {
				all := f.closure(nil, map[*folder]bool{})
				for _, used := range all {
					reached[used] = true
				}
				builds = append(builds, b.build(filepath.Dir(file), all))
			}
		}
	}
	return builds
}

// Patches reports whether a kustomization has a file among its patches. It leaves the Builder as it was.
func (b *Builder) Patches(kustomization, path string) bool {
	b = &Builder{Wanted: b.Wanted, folders: map[string]*folder{}, used: map[string]bool{}}
	return slices.Contains(b.folder(document.RealPath(filepath.Dir(kustomization))).patches, document.RealPath(path))
}

// Used reports whether a file is part of a kustomization, and so is not a whole object by itself.
func (b *Builder) Used(path string) bool {
	_, used := b.used[document.RealPath(path)]
	return used
}

// closure returns the folder and all that it uses, the folder last.
func (f *folder) closure(all []*folder, seen map[*folder]bool) []*folder {
	if seen[f] {
		return all
	}
	seen[f] = true
	for _, inner := range f.inner {
		all = inner.closure(all, seen)
	}
	return append(all, f)
}

func (b *Builder) folder(dir string) *folder {
	if f := b.folders[dir]; f != nil {
		return f
	}
	f := &folder{dir: dir, file: dir, err: fmt.Errorf("has no %s", konfig.DefaultKustomizationFileName())}
	b.folders[dir] = f
	if file := fileIn(dir); file != "" {
		f.file = file
		f.err = b.load(f)
	}
	return f
}

func (b *Builder) load(f *folder) error {
	text, err := read(f.file)
	if err != nil {
		return err
	}
	// Our own parser goes first, as it bounds aliases.
	nodes, problem := document.ParseAll(text)
	switch {
	case problem != nil && !bytes.Contains(text, []byte("{{")):
		b.use(f, f.file)
		return problem
	case len(nodes) == 0 || strings.Contains(nodes[0].Word("apiVersion"), "fluxcd.io"):
		// A template, or Flux's own kind of the same name, is a file like any other.
		return nil
	}
	b.use(f, f.file)
	f.typed = nodes[0]
	if err = f.safe.Unmarshal(text); err != nil {
		// What can be read of it tells whether it is wanted.
		_ = yaml.Unmarshal(text, &f.safe)
	}
	f.safe.FixKustomization()
	return cmp.Or(err, b.makeLocal(f))
}

func (b *Builder) use(f *folder, file string) {
	file = document.RealPath(file)
	if _, known := b.used[file]; !known {
		text, _ := read(file)
		b.used[file] = b.Wanted(text)
	}
	f.wanted = f.wanted || b.used[file]
}

func read(path string) ([]byte, error) { return document.File{Path: path}.Read(nil) }

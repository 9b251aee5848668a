package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

// An object has a form for each choice that gives it.
type object struct {
	// first is the form that was built first, as kustomize gave it.
	first *resource.Resource
	forms forms
}

// buildAll runs kustomize for each choice, and returns the objects in the order of their first appearance.
func buildAll(manifests string, choices []choice) ([]*object, error) {
	dir, err := os.MkdirTemp("", "chartgen-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.CopyFS(filepath.Join(dir, "manifests"), os.DirFS(manifests)); err != nil {
		return nil, err
	}
	var objects []*object
	byID := map[resid.ResId]*object{}
	for _, c := range choices {
		built, err := build(dir, c)
		if err != nil {
			return nil, fmt.Errorf("building %v: %w", c, err)
		}
		for _, r := range built {
			content, err := chartContent(r.DeepCopy())
			if err != nil {
				return nil, fmt.Errorf("reading %s: %w", r.CurId(), err)
			}
			o := byID[r.CurId()]
			if o == nil {
				o = &object{first: r}
				byID[r.CurId()] = o
				objects = append(objects, o)
			}
			o.forms = append(o.forms, form{c, content})
		}
	}
	return objects, nil
}

func build(dir string, c choice) ([]*resource.Resource, error) {
	if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(c.kustomization()), 0o600); err != nil {
		return nil, err
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

// chartContent marks what an uninstall must keep: the records go with their CRDs, and the release's history with its namespace.
func chartContent(r *resource.Resource) (map[string]any, error) {
	var marking error
	if kind := r.GetKind(); kind == "CustomResourceDefinition" || kind == "Namespace" {
		annotations := r.GetAnnotations()
		annotations["helm.sh/resource-policy"] = "keep"
		marking = r.SetAnnotations(annotations)
	}
	content, err := r.Map()
	return content, errors.Join(marking, err)
}

package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Decode splits YAML or JSON documents into objects.
func Decode(manifest []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), 4096)
	for {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case object != nil:
			objects = append(objects, object)
		}
	}
}

// ReadManifests decodes files.
func ReadManifests(paths ...string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		more, err := Decode(data)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		objects = append(objects, more...)
	}
	return objects, nil
}

// Apply applies objects on the server side, and waits until the CRDs among them are served. A namespaced object that
// names no namespace goes to machineguard's.
func (c *Cluster) Apply(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		object = object.DeepCopy()
		if namespaced, _ := c.Client.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" {
			object.SetNamespace(GuardNamespace)
		}
		err := c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("sandbox"), client.ForceOwnership)
		if err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	for _, object := range objects {
		if object.GetKind() == "CustomResourceDefinition" {
			if err := c.waitUntilServed(ctx, object); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Cluster) waitUntilServed(ctx context.Context, crd *unstructured.Unstructured) error {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	var list unstructured.UnstructuredList
	for _, v := range versions {
		if version, ok := v.(map[string]any); ok && version["storage"] == true {
			list.SetAPIVersion(fmt.Sprint(group, "/", version["name"]))
		}
	}
	list.SetKind(kind + "List")
	return Until(ctx, kind+" to be served", func() error { return c.Client.List(ctx, &list, client.Limit(1)) })
}

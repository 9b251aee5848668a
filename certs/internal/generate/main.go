// Command generate writes the cert-manager overlay's Issuers and Certificates to the file that it is given.
package main

import (
	"fmt"
	"log"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FILE")
	}
	out, err := render()
	if err == nil {
		err = os.WriteFile(os.Args[1], out, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func render() ([]byte, error) {
	out := []byte("# Generated from certs/internal/generate by `make generate`. Do not edit.\n")
	for _, object := range objects() {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, fmt.Errorf("converting %T: %w", object, err)
		}
		delete(fields, "status")
		doc, err := yaml.Marshal(fields)
		if err != nil {
			return nil, fmt.Errorf("encoding %T: %w", object, err)
		}
		out = fmt.Appendf(out, "---\n%s", doc)
	}
	return out, nil
}

package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheOverlayIsCurrent(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../../../manifests/overlays/cert-manager/certificates.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("run `make generate` (-want +got):\n%s", diff)
	}
}

package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheEmbeddedSchemasAreCurrent(t *testing.T) {
	want, err := schemas("../../../..")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../schemas.json"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("schemas.json is stale (%v): run make generate", err)
	}
}

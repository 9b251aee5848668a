//go:build clouds

// Package clouds tests against real Keystone and Nova, and against moto for EC2. run.sh starts them.
package clouds

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/test/sandbox"
)

var (
	openstackDir = os.Getenv("TEST_OPENSTACK_DIR")
	keystoneURL  = os.Getenv("TEST_KEYSTONE_URL")
	password     = os.Getenv("TEST_PASSWORD")
	motoURL      = os.Getenv("TEST_MOTO_URL")
)

func TestMain(m *testing.M) {
	if openstackDir == "" || motoURL == "" {
		fmt.Println("FAIL: these tests need their clouds: run make test-clouds")
		os.Exit(1)
	}
	// This outranks every other setting, here and in machineguard, so nothing can reach AWS itself.
	if err := os.Setenv("AWS_ENDPOINT_URL_EC2", motoURL); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// writeSecret replaces a key of a credentials folder in one step, as the kubelet does, and returns the folder.
func writeSecret(t *testing.T, dir, key, content string) string {
	t.Helper()
	staged := filepath.Join(dir, ".staged")
	sandbox.Must(t, os.WriteFile(staged, []byte(content), 0o600))
	sandbox.Must(t, os.Rename(staged, filepath.Join(dir, key)))
	return dir
}

func lookupIs(t *testing.T, r cloud.Reader, providerID string, state cloud.InstanceState, detail string) (cloud.Instance, error) {
	got, err := r.Lookup(t.Context(), cloud.Ref{ProviderID: providerID})
	if err == nil && (got.State != state || !strings.Contains(got.Detail, detail)) {
		err = fmt.Errorf("got %+v, want %s with %q", got, state, detail)
	}
	return got, err
}

func expect(t *testing.T, r cloud.Reader, providerID string, state cloud.InstanceState, detail string) cloud.Instance {
	t.Helper()
	got, err := lookupIs(t, r, providerID, state, detail)
	sandbox.Must(t, err)
	return got
}

func await(t *testing.T, r cloud.Reader, providerID string, state cloud.InstanceState, detail string) {
	t.Helper()
	sandbox.Eventually(t, "the cloud to say "+detail, func() error {
		_, err := lookupIs(t, r, providerID, state, detail)
		return err
	})
}

func expectError(t *testing.T, r cloud.Reader, providerID, problem string) {
	t.Helper()
	got, err := r.Lookup(t.Context(), cloud.Ref{ProviderID: providerID})
	if err == nil || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), password) || got != (cloud.Instance{}) {
		t.Fatalf("got %+v, %v; want an error with %q and no secret", got, err, problem)
	}
}

//go:build clouds

package clouds

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/test/sandbox"
)

// powerSwitch is the product's view of one instance.
type powerSwitch struct {
	t     *testing.T
	cloud cloud.Cloud
	ref   cloud.Ref
}

func switchOf(t *testing.T, c cloud.Cloud, providerID string) powerSwitch {
	return powerSwitch{t: t, cloud: c, ref: cloud.Ref{ProviderID: providerID}}
}

func (s powerSwitch) off() error { return s.cloud.SwitchOff(s.t.Context(), s.ref) }
func (s powerSwitch) on() error  { return s.cloud.SwitchOn(s.t.Context(), s.ref) }

func (s powerSwitch) reads(power cloud.Power, detail string) error {
	got, err := s.cloud.Lookup(s.t.Context(), s.ref)
	if err == nil && (got.Power != power || !strings.Contains(got.Detail, detail)) {
		return fmt.Errorf("got %+v, want power %q with %q", got, power, detail)
	}
	return err
}

func (s powerSwitch) await(power cloud.Power, detail string) {
	s.t.Helper()
	sandbox.Eventually(s.t, "the cloud to say "+detail, func() error { return s.reads(power, detail) })
}

func expectRefusal(t *testing.T, err error, problem string) {
	t.Helper()
	if !errors.Is(err, cloud.ErrRefused) || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), password) {
		t.Fatalf("got %v; want a refusal with %q and no secret", err, problem)
	}
	t.Log(err)
}

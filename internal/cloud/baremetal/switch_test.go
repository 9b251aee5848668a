package baremetal

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/machineguard/machineguard/internal/cloud"
)

func TestSwitchingOffAsksForAHardStopUnderOurOwnKey(t *testing.T) {
	r := newRig(t)
	r.must(r.SwitchOff(t.Context(), machine))
	r.must(r.SwitchOff(t.Context(), machine))
	want := map[string]string{"reboot.metal3.io/machineguard": `{"mode":"hard","machineUID":"m-uid"}`}
	if got := r.annotations(); !maps.Equal(got, want) {
		t.Errorf("the annotations are %v", got)
	}
}

func TestOnlyAHostThatIsKnownToBeOnIsAsked(t *testing.T) {
	for _, patch := range []string{off, offline, earlier, anothers, paused, detached, unmanaged, bmcFails, reassigned, mustStayOn} {
		r := newRig(t, patch)
		before := r.annotations()
		if err := r.SwitchOff(t.Context(), machine); !errors.Is(err, cloud.ErrRefused) || !maps.Equal(r.annotations(), before) {
			t.Errorf("with %s: %v, and the annotations are %v", patch, err, r.annotations())
		}
	}
}

// Otherwise a poweredOn that turned false before the request would pass for its confirmation.
func TestAChangeBetweenTheReadAndTheRequest(t *testing.T) {
	for patch, wantRequest := range map[string]bool{off: false, `{"metadata": {"labels": {"a": "b"}}}`: true} {
		r := newRig(t)
		r.beforePatch = func() error {
			r.patch(patch)
			r.beforePatch = func() error { return nil }
			return nil
		}
		if err := r.SwitchOff(t.Context(), machine); r.requested() != wantRequest || errors.Is(err, cloud.ErrRefused) == wantRequest {
			t.Errorf("after %s: %v, and the annotations are %v", patch, err, r.annotations())
		}
	}
}

func TestWhichFailuresAreRefusals(t *testing.T) {
	hosts := schema.GroupResource{Resource: "baremetalhosts"}
	for _, c := range []struct {
		failure error
		refused bool
		says    string
	}{
		{apierrors.NewForbidden(hosts, "h", errors.New("no")), true, "the fencing component"},
		{apierrors.NewConflict(hosts, "h", errors.New("busy")), true, "busy"},
		{apierrors.NewInternalError(errors.New("etcd")), false, "etcd"},
		{context.DeadlineExceeded, false, "deadline"},
	} {
		r := newRig(t)
		r.beforePatch = func() error { return c.failure }
		if err := r.SwitchOff(t.Context(), machine); err == nil || errors.Is(err, cloud.ErrRefused) != c.refused || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%v became %v", c.failure, err)
		}
	}
}

func TestSwitchingOnTakesBackOnlyOurRequestInAnyState(t *testing.T) {
	for _, patch := range []string{off, earlier, garbled, anothers, paused, detached, unmanaged, bmcFails, reassigned, mustStayOn} {
		r := newRig(t, ours, patch)
		want := r.annotations()
		delete(want, annotationOurs)
		if err := r.SwitchOn(t.Context(), machine); err != nil || !maps.Equal(r.annotations(), want) {
			t.Errorf("with %s: %v, and the annotations are %v", patch, err, r.annotations())
		}
	}
}

func TestSwitchingOnLeavesTheFenceOfTheNextMachine(t *testing.T) {
	r := newRig(t, ours)
	former := cloud.Ref{ProviderID: machine.ProviderID, MachineName: "former", MachineUID: "earlier"}
	if err := r.SwitchOn(t.Context(), former); err != nil || !r.requested() {
		t.Errorf("%v, and the annotations are %v", err, r.annotations())
	}
}

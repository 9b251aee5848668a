package watch

import (
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/internal/fleet"
)

var leaseStart = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func leaseOf(node string, renewals time.Duration) coordinationv1.Lease {
	renewed := metav1.NewMicroTime(leaseStart.Add(renewals * time.Second))
	return coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: coordinationv1.LeaseSpec{RenewTime: &renewed}}
}

// renewedFleet has Nodes named from "0" up, each with a Machine and a Lease that was seen at leaseStart.
func renewedFleet(size int) (*fleet.Fleet, *renewals) {
	f, r := fleet.New(), newRenewals()
	var leases []coordinationv1.Lease
	for i := range size {
		name := fmt.Sprint(i)
		f.Nodes.Put(&fleet.Node{Meta: fleet.Meta{Name: name}, ProviderID: "fake:///" + name})
		f.Machines.Put(&fleet.Machine{Meta: fleet.Meta{Name: name}, ProviderID: "fake:///" + name})
		leases = append(leases, leaseOf(name, 1))
	}
	r.note(leases, leaseStart)
	return f, r
}

func TestWhenALeaseIsLate(t *testing.T) {
	slow := leaseOf("0", 2)
	slow.Spec.LeaseDurationSeconds = new(int32(120))
	relabelled := leaseOf("0", 1)
	relabelled.ResourceVersion = "9"
	for name, tc := range map[string]struct {
		lease  coordinationv1.Lease
		lateAt time.Duration
	}{
		"unchanged":                {leaseOf("0", 1), 13 * time.Second},
		"written, and not renewed": {relabelled, 13 * time.Second},
		"renewed":                  {leaseOf("0", 2), 23 * time.Second},
		"of a slower kubelet":      {slow, 43 * time.Second},
	} {
		f, r := renewedFleet(1)
		r.note([]coordinationv1.Lease{tc.lease}, leaseStart.Add(10*time.Second))
		if due := leaseStart.Add(tc.lateAt); len(r.late(f, due.Add(-time.Second))) != 0 || r.late(f, due)["0"].Version != fleet.NewLease(&tc.lease).Version {
			t.Errorf("%s: it is not first late after %s", name, tc.lateAt)
		}
	}
	f, r := renewedFleet(1)
	r.note([]coordinationv1.Lease{leaseOf("no Node", 1)}, leaseStart)
	if late := r.late(f, leaseStart.Add(time.Hour)); len(late) > 0 {
		t.Errorf("got %v", late)
	}
}

func TestEveryLeaseLateAtOnceIsNoticedAtABoundedRate(t *testing.T) {
	f, r := renewedFleet(5000)
	var late map[string]fleet.LateLease
	for second := 13; second <= 13+63; second++ {
		late = r.late(f, leaseStart.Add(time.Duration(second)*time.Second))
		f.SetLate(late)
	}
	if len(late) != lateAtOnce+10 {
		t.Errorf("%d were noticed in a minute", len(late))
	}
}

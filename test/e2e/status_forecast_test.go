package e2e

import (
	"errors"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/status"
	"github.com/machineguard/machineguard/test/sandbox"
)

// stockForecasts compare what status predicts with what the stock health check controller then does.
func stockForecasts() map[string]func(repairRig) {
	spares := func(pool string, want assess.Outcome, change func(*machinev1.MachineHealthCheck)) func(repairRig) {
		return func(r repairRig) {
			name := pool
			if want == assess.NoOwner {
				_, err := r.AddMachine(r.t.Context(), sandbox.Pool{Name: name, Labels: map[string]string{sandbox.PoolLabel: pool}})
				r.must(err)
			} else {
				name = r.pool(sandbox.Pool{Name: pool})[0].Name
			}
			check := sandbox.HealthCheck(pool, "1", time.Second)
			change(check)
			if got := r.forecastOnceDown(name, check); got.Outcome != want || !got.At.IsZero() {
				r.t.Errorf("the forecast is %+v, want %s", got, want)
			}
			r.statusNames(name, "MachineHealthCheck "+pool+" will not act")
			r.leftAlone(settleTime, name)
		}
	}
	return map[string]func(repairRig){
		"a check for Terminating": spares("spot", assess.NotWatched, func(h *machinev1.MachineHealthCheck) {
			h.Spec.UnhealthyConditions = []machinev1.UnhealthyCondition{{Type: "Terminating", Status: corev1.ConditionTrue}}
		}),
		"a Machine without an owner": spares("ownerless", assess.NoOwner, func(*machinev1.MachineHealthCheck) {}),
		"a paused check": spares("paused", assess.Paused, func(h *machinev1.MachineHealthCheck) {
			h.Annotations = map[string]string{"cluster.x-k8s.io/paused": ""}
		}),
		"a short circuit": spares("tripped", assess.ShortCircuited, func(h *machinev1.MachineHealthCheck) {
			h.Spec.MaxUnhealthy = sandbox.HealthCheck("", "40%", 0).Spec.MaxUnhealthy
		}),
		"a check that deletes": func(r repairRig) {
			// The hook keeps the Machine, and so its deletionTimestamp.
			hooks := machinev1.LifecycleHooks{PreTerminate: []machinev1.LifecycleHook{{Name: "Backup", Owner: "backup-operator"}}}
			name := r.pool(sandbox.Pool{Name: "watched", Hooks: hooks})[0].Name
			got := r.forecastOnceDown(name, sandbox.HealthCheck("watched", "1", 30*time.Second))
			sandbox.Eventually(r.t, "the check to delete "+name, func() error {
				if r.machine(name).DeletionTimestamp == nil {
					return errors.New("it has not")
				}
				return nil
			})
			late := r.machine(name).DeletionTimestamp.Sub(got.At)
			if r.t.Logf("it came %s after the forecast", late); got.Outcome != assess.Deletes || late < 0 || late >= 30*time.Second {
				r.t.Errorf("the forecast was %+v", got)
			}
			r.statusNames(name, "the preTerminate hook Backup is for its owner, backup-operator")
		},
	}
}

func (r repairRig) forecastOnceDown(name string, check *machinev1.MachineHealthCheck) status.Forecast {
	r.t.Helper()
	r.must(r.Client.Create(r.t.Context(), check))
	r.must(r.StopKubelet(name))
	r.must(r.WaitForNode(r.t.Context(), name, corev1.ConditionUnknown))
	troubled := r.status("--no-wait", name).Troubled
	if len(troubled) != 1 || troubled[0].Stock == nil {
		r.t.Fatalf("no forecast in %+v", troubled)
	}
	return *troubled[0].Stock
}

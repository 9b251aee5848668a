package simulation

import (
	"fmt"
	"sync"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

// fault does one random thing that operators, clouds or bad luck do.
func (w *world) fault() {
	s := pick(w, w.servers...)
	switch p := s.pool; w.rand.IntN(20) {
	case 0, 1, 2, 3:
		s.destroyed = true
	case 4, 5:
		s.kubeletStopped = !s.kubeletStopped
	case 6:
		for _, other := range w.servers {
			other.kubeletStopped = other.kubeletStopped || other.pool == p
		}
	case 7, 8:
		p.noCapacity, s.destroyed = !p.noCapacity, true
	case 9:
		w.wrongCredentials, s.woken = !w.wrongCredentials, true
	case 10:
		w.cloudDown, w.upgrading, w.leasesUnreadable = w.chance(2), w.chance(3), w.chance(4)
	case 11:
		w.pause(p, !p.paused)
	case 12:
		w.editPolicy()
	case 13:
		p.set.Replicas++
		if w.chance(2) {
			p.set.TemplateHash = w.nextVersion()
			p.reset(w.now)
		}
		w.storeSet(p)
	default:
		if s.machine != nil && !s.machine.Deleting() {
			w.meddle(s)
		}
	}
}

func (w *world) meddle(s *server) {
	switch w.rand.IntN(8) {
	case 0:
		w.annotate(s, map[string]string{v1alpha1.AnnotationHandsOff: ""})
	case 1:
		w.editMachine(s, func(m *fleet.Machine) { m.PreDrainHooks = []string{"hook"} })
	case 2:
		w.annotate(s, map[string]string{v1alpha1.AnnotationUnreachableDrainTimeout: pick(w, "never", "soon", "1m")})
	case 3:
		w.annotate(s, map[string]string{v1alpha1.AnnotationDrainTimeoutAction: "Force", v1alpha1.AnnotationDrainTimeout: "2m"})
		w.deleteMachine(s)
	case 4:
		w.removeMachine(s)
	default:
		s.kubeletStopped = w.chance(2)
		w.deleteMachine(s)
	}
}

func (w *world) editPolicy() {
	r := &w.config.Repair
	r.Mode = pick(w, v1alpha1.RepairAct, v1alpha1.RepairAct, v1alpha1.RepairAct, v1alpha1.RepairObserve)
	r.Delay = pick(w, 0, 10*time.Second, time.Minute)
	r.MaxInFlight, r.MaxPerHour = pick(w, 1, 2, 3), pick(w, 1, 3, 60)
	r.BackoffInitial, r.BackoffMax = pick(w, time.Minute, 5*time.Minute), pick(w, 10*time.Minute, 2*time.Hour)
	r.StormMinNodes, r.StormPercent = pick(w, 2, 3, 9), pick(w, 40, 70)
	w.storePolicy()
}

var pausedChecks = sync.OnceValue(func() map[string]*policies.HealthCheck {
	checks := map[string]*policies.HealthCheck{}
	for _, name := range []string{"pool0", "pool1", "pool2"} {
		checks[name] = policies.Parse(fmt.Appendf(nil, `{"metadata": {"name": %q, "annotations": {"cluster.x-k8s.io/paused": ""}},
			"spec": {"selector": {"matchLabels": {"pool": %[1]q}}, "maxUnhealthy": 1}}`, name))
	}
	return checks
})

// pause creates a paused health check on the pool, or removes it.
func (w *world) pause(p *pool, paused bool) {
	p.paused = paused
	check := &fleet.HealthCheck{Meta: fleet.Meta{Name: p.set.Name}, Check: pausedChecks()[p.set.Name]}
	w.store(func(f *fleet.Fleet) {
		if paused {
			f.Checks.Put(check)
		} else {
			f.Checks.Delete(check.Name, "")
		}
	})
}

// calm ends every passing fault. What was destroyed stays destroyed.
func (w *world) calm() {
	w.cloudDown, w.wrongCredentials, w.upgrading, w.leasesUnreadable = false, false, false, false
	for _, s := range w.servers {
		s.kubeletStopped = s.kubeletStopped && (s.machine == nil || s.machine.Deleting())
	}
	for _, p := range w.pools {
		p.noCapacity = false
		w.pause(p, false)
	}
	w.config.Repair.Mode = v1alpha1.RepairAct
	w.storePolicy()
}

package history

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func (s *scene) taint(machine string, set, ours bool) {
	n := *s.Nodes.Get("node." + machine)
	n.OutOfService, n.Released = set, ours
	s.Nodes.Put(&n)
}

func TestAPersonsTaintIsToldAcrossLeaders(t *testing.T) {
	s := newScene(t)
	s.pool("web", 3)
	s.taint("web-00", true, false)
	s.taint("web-01", true, true)
	s.run(time.Minute)
	s.tells("\n12:00:00Z taint out-of-service on Node node.web-00, not set by machineguard; not ended")

	s.restart(time.Minute)
	s.taint("web-02", true, false)
	s.run(time.Minute)
	s.taint("web-00", false, false)
	s.run(time.Minute)
	s.scale("web", 2)
	s.remove("web-02")
	s.taint("web-00", true, false)
	s.run(time.Minute)
	s.tells(`
12:00:00Z taint out-of-service on Node node.web-00, not set by machineguard; ended at 12:03:00, after 3m
the taint was removed
12:02:00Z taint out-of-service on Node node.web-02, not set by machineguard; ended at 12:04:00, after 2m
the Node was deleted
12:04:00Z taint out-of-service on Node node.web-00, not set by machineguard; not ended`)
}

func TestATaintIsFoundByItsMachineNodeOrPool(t *testing.T) {
	s := newScene(t)
	s.pool("web", 2)
	s.ready(corev1.ConditionUnknown, "web-00", "web-01")
	s.taint("web-00", true, false)
	s.run(time.Minute)
	for name, want := range map[string]bool{"web-00": true, "node.web-00": true, "web": true, "web-01": false} {
		if got := s.timeline(name).Text(); strings.Contains(got, "out-of-service") != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

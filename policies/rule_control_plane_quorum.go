package policies

import "fmt"

// usualControlPlane stands in for control-plane Machines that a selector asks for and the fleet does not show.
const usualControlPlane = 3

// controlPlaneQuorum finds a budget that lets etcd lose two members together.
var controlPlaneQuorum = &rule{id: "control-plane-quorum", noWaiver: true, find: func(s *subject) []flaw {
	members, size := s.quorum()
	budget := s.limit.budget(size)
	if min(budget, members) <= 1 {
		return nil
	}
	return s.useLimit(flaw{action: deny, excess: float64(budget), message: fmt.Sprintf(
		"%s lets this check remediate %d of the %d control-plane Machines selected at once, which can cost etcd its quorum",
		s.shownLimit(), min(budget, members), members)})
}}

// quorum returns how many control-plane Machines are selected, and among how many Machines.
func (s *subject) quorum() (members, size int) {
	if !s.fleet.hasControlPlane && s.namesControlPlane() {
		return usualControlPlane, s.size + usualControlPlane
	}
	return s.controlPlane, s.size
}

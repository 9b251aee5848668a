package decide

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// due builds the verdict to act, with the record that is to be written first.
func (c *situation) due(action v1alpha1.RepairAction, reason Reason, what string) Verdict {
	spec := c.record(action, reason, what)
	return Verdict{State: Due, Reason: reason, Message: Account(*spec), Repair: spec}
}

func (c *situation) record(action v1alpha1.RepairAction, reason Reason, what string) *v1alpha1.RepairSpec {
	spec := &v1alpha1.RepairSpec{
		Action:          action,
		Reason:          string(reason),
		Evidence:        append([]string{what, c.nodeEvidence()}, c.instanceEvidence()...),
		Machine:         reference(c.machine.Meta),
		ProviderError:   c.providerError(),
		InstanceMissing: c.evidence.CalledMissing() && c.evidence.Grade() > evidence.Discredited,
		TroubleSince:    &metav1.Time{Time: c.troubleSince()},
	}
	spec.Node.Name, spec.ProviderID = c.machine.NodeRef, c.machine.ProviderID
	if c.node != nil {
		spec.Node, spec.ProviderID = reference(c.node.Meta), cmp.Or(spec.ProviderID, c.node.ProviderID)
	}
	if c.Set != nil {
		spec.Pool = reference(c.Set.Meta)
	}
	return spec
}

// Account says in one line why a repair was due.
func Account(spec v1alpha1.RepairSpec) string {
	account := strings.Join(spec.Evidence, "; ")
	if len(spec.Pods) > 0 {
		account += "; pod " + text.List(spec.Pods, 3)
	}
	if len(spec.Volumes) > 0 {
		account += "; volume " + text.List(spec.Volumes, 3)
	}
	if spec.Approval != "" {
		account += "; approved: " + text.Quote(spec.Approval)
	}
	if spec.ProviderError != "" {
		account += "; error " + strconv.Quote(text.Clip(spec.ProviderError, 300))
	}
	return account
}

func reference(m fleet.Meta) v1alpha1.Reference { return v1alpha1.Reference{Name: m.Name, UID: m.UID} }

func (c *situation) nodeEvidence() string {
	switch {
	case c.node == nil && c.machine.NodeRef == "":
		return "no Node has its instance id"
	case c.evidence.Life() == evidence.Missing:
		return fmt.Sprintf("Node %s is missing", c.machine.NodeRef)
	case c.evidence.Life() == evidence.Down:
		return fmt.Sprintf("Node %s has been down since %s (Ready=%s, Lease not renewed)",
			c.node.Name, text.Time(c.evidence.DownSince()), c.node.Ready().Status)
	case c.evidence.Life() == evidence.Unconfirmed:
		return fmt.Sprintf("Node %s has been Ready=%s since %s", c.node.Name, c.node.Ready().Status, text.Time(c.node.Ready().Since))
	}
	return fmt.Sprintf("Node %s is alive", c.node.Name)
}

func (c *situation) instanceEvidence() []string {
	var found []string
	if m := c.machine; !m.MissingSince.IsZero() {
		found = append(found, "the provider found the instance missing at "+text.Time(m.MissingSince))
	}
	if c.machine.Deleting() && c.node != nil && c.Blockers != "" && c.evidence.Life() != evidence.Alive {
		found = append(found, "on its Node "+c.Blockers)
	}
	if detail, _ := c.evidence.CloudSays(); detail != "" {
		found = append(found, detail)
	}
	return found
}

func (c *situation) providerError() string {
	var texts []string
	if _, fault := c.evidence.CloudSays(); fault != "" {
		texts = append(texts, fault)
	}
	if m := c.machine; m.Error != "" {
		texts = append(texts, m.Error)
	} else if m.Errored() && len(texts) == 0 {
		texts = append(texts, "instance-state "+m.InstanceState)
	}
	return text.Clip(strings.Join(texts, "; "), 2048)
}

func (c *situation) troubleSince() time.Time {
	since := when.Earliest(c.now, c.FirstSeen, c.machine.MissingSince, c.machine.Deleted, c.Late().Since)
	if c.node == nil && c.machine.NodeRef == "" {
		since = when.Earliest(since, c.machine.Created)
	}
	if c.node != nil && c.node.Unreachable() {
		since = when.Earliest(since, c.node.Ready().Since)
	}
	return since
}

func checkNames(checks []*fleet.HealthCheck) string {
	var names []string
	for _, h := range checks {
		names = append(names, h.Name)
	}
	return text.List(names, 3)
}

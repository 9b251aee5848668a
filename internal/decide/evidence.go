package decide

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// due builds the verdict to act, with the record that is to be written first.
func (c *Case) due(action v1alpha1.RepairAction, reason Reason, what string, now time.Time) Verdict {
	spec := &v1alpha1.RepairSpec{
		Action:          action,
		Reason:          string(reason),
		Evidence:        append([]string{what, c.nodeEvidence()}, c.instanceEvidence()...),
		Machine:         v1alpha1.Reference{Name: c.FormerMachine},
		ProviderError:   c.providerError(),
		InstanceMissing: c.saidMissing(now),
		TroubleSince:    &metav1.Time{Time: c.troubleSince(now)},
	}
	if n := c.Node; n != nil {
		spec.Node, spec.ProviderID = reference(n.Meta), n.ProviderID
	} else {
		spec.Node.Name = c.Machine.NodeRef
	}
	if m := c.Machine; m != nil {
		spec.Machine, spec.ProviderID = reference(m.Meta), m.ProviderID
	}
	if c.Set != nil {
		spec.Pool = reference(c.Set.Meta)
	}
	return Verdict{State: Due, Reason: reason, Message: Account(*spec), Repair: spec}
}

// Account says in one line why a repair was due.
func Account(spec v1alpha1.RepairSpec) string {
	account := strings.Join(spec.Evidence, "; ")
	if spec.ProviderError != "" {
		account += "; error " + strconv.Quote(text.Clip(spec.ProviderError, 300))
	}
	return account
}

func reference(m fleet.Meta) v1alpha1.Reference { return v1alpha1.Reference{Name: m.Name, UID: m.UID} }

func (c *Case) nodeEvidence() string {
	switch {
	case c.neverJoined():
		return "no Node has its instance id"
	case c.life() == missing:
		return fmt.Sprintf("Node %s is missing", c.Machine.NodeRef)
	case c.life() == down:
		return fmt.Sprintf("Node %s has been down since %s (Ready=Unknown, Lease not renewed)", c.Node.Name, text.Time(c.downSince()))
	}
	return fmt.Sprintf("Node %s is alive", c.Node.Name)
}

func (c *Case) instanceEvidence() []string {
	var found []string
	if m := c.Machine; m != nil && !m.MissingSince.IsZero() {
		found = append(found, "the provider found the instance missing at "+text.Time(m.MissingSince))
	}
	if c.Cloud.Detail != "" {
		found = append(found, c.Cloud.Detail)
	}
	return found
}

func (c *Case) providerError() string {
	var texts []string
	if fault := strings.TrimSpace(c.Cloud.Fault); fault != "" {
		texts = append(texts, fault)
	}
	if m := c.Machine; m != nil && m.Error != "" {
		texts = append(texts, m.Error)
	} else if m != nil && m.Errored() && len(texts) == 0 {
		texts = append(texts, "instance-state "+m.InstanceState)
	}
	return text.Clip(strings.Join(texts, "; "), 2048)
}

func (c *Case) troubleSince(now time.Time) time.Time {
	since := Earliest(now, c.Noticed)
	if c.neverJoined() {
		since = Earliest(since, c.Machine.Created)
	}
	if c.Machine != nil {
		since = Earliest(since, c.Machine.MissingSince, c.Machine.Deleted)
	}
	if c.Node != nil && c.Node.Unreachable() {
		since = Earliest(since, c.Node.Ready().Since)
	}
	return since
}

func checkNames(checks []*fleet.HealthCheck) string {
	names := make([]string, len(checks))
	for i, h := range checks {
		names[i] = h.Name
	}
	return text.List(names, 3)
}

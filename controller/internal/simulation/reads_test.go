package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/world"
)

// These are the cluster's live reads.

var errRead = errors.New("the API server answers 500")

func read[T any](c *cluster, of world.Read, result T) (none T, _ error) {
	if c.ReadFails(of) {
		return none, errRead
	}
	return result, nil
}

func (c *cluster) Machine(_ context.Context, name string) (*fleet.Machine, error) {
	return read(c, world.OtherRead, c.machineFacts(c.Server(name)))
}

func (c *cluster) Node(_ context.Context, name string) (*fleet.Node, error) {
	return read(c, world.NodeRead, nodeFacts(c.Server(name)))
}

func (c *cluster) MachineSet(_ context.Context, name string) (*fleet.MachineSet, error) {
	return read(c, world.OtherRead, c.setFacts(c.pool(name)))
}

func (c *cluster) CountMachines(_ context.Context, set *fleet.MachineSet) (count int, _ []string, _ error) {
	for _, s := range c.Servers {
		if s.Pool.Name == set.Name && s.Machine != nil && s.Machine.Deleted == 0 {
			count++
		}
	}
	count, err := read(c, world.OtherRead, count)
	return count, nil, err
}

func (c *cluster) HealthCheck(_ context.Context, name string) (*fleet.HealthCheck, error) {
	return read(c, world.OtherRead, checkFacts(c.pool(name)))
}

func (c *cluster) Lease(_ context.Context, node string) (lease fleet.Lease, _ error) {
	if s := c.Server(node); s != nil && s.Node != nil {
		lease = fleet.Lease{Version: strconv.Itoa(c.LeaseRenewals(s)), Renewed: epoch.Add(c.LeaseRenewed(s))}
	}
	return read(c, world.LeaseRead, lease)
}

func (c *cluster) Workload(_ context.Context, node string, withAttachments bool) (w fleet.Workload, _ error) {
	s := c.Server(node)
	if s != nil && s.HasPod {
		w.Pods = []fleet.Pod{{Meta: metaOf(node, 0), Claims: []string{node}}}
	}
	if s != nil && s.Attached && withAttachments {
		w.Attachments, w.Attached = []fleet.Attachment{{Meta: metaOf(node, 0), Volume: node}}, 1
	}
	return read(c, world.PodRead, w)
}

func (c *cluster) Stake(_ context.Context, node string) (stake fleet.Stake, _ error) {
	s := c.Server(node)
	if s != nil && s.HasLocalData() {
		stake.LocalData = []string{node}
	}
	if s != nil && c.BudgetRefuses(s) {
		stake.Budgets = []fleet.Budget{c.budgetFacts(s.Pool)}
	}
	return read(c, world.PodRead, stake)
}

func (c *cluster) budgetFacts(p *world.Pool) fleet.Budget {
	budget := fleet.Budget{Name: p.Name, Expected: world.QuorumSize}
	for i := range p.Members {
		in := &p.Members[i]
		m := fleet.Member{Name: strconv.Itoa(i), Created: stored(in.Created), Ready: c.MemberReady(in), KeepsName: true}
		if in.Host != nil {
			m.Node = in.Host.Name
		}
		budget.Members = append(budget.Members, m)
	}
	return budget
}

func (*cluster) ForbiddenToRelease(context.Context) ([]string, error) { return nil, nil }
func (*cluster) Upgrading(context.Context) (bool, error)              { return false, nil }
func (*cluster) ProvisionTime(context.Context) (time.Duration, error) { return 0, nil }
func (*cluster) DrainBlockers(context.Context, string) string         { return "" }

func (c *cluster) Policy(context.Context) (*fleet.Policy, error) {
	return read(c, world.OtherRead, c.policyFacts)
}

func (c *cluster) Repair(_ context.Context, name string) (*fleet.Repair, error) {
	return read(c, world.OtherRead, c.repairs[name])
}

func (c *cluster) Repairs(context.Context) (fleet.Listing[*fleet.Repair], error) {
	rows := slices.SortedFunc(maps.Values(c.repairs), fleet.Older)
	return read(c, world.OtherRead, fleet.Listing[*fleet.Repair]{Rows: rows, Version: strconv.Itoa(c.NextVersion())})
}

// State gives the next leader only what the ConfigMap can hold.
func (c *cluster) State(context.Context) (stored *fleet.StoredState, _ error) {
	if c.state != nil {
		stored = evidence.ReadState(&corev1.ConfigMap{Data: map[string]string{fleet.StateKey: evidence.Encode(c.state.State)}})
		stored.Meta = c.state.Meta
	}
	return read(c, world.OtherRead, stored)
}

var cloudAnswers = map[world.CloudState]cloud.Instance{
	world.NeverHeardOfIt: {State: cloud.NotFound},
	world.Active:         {State: cloud.Exists, Power: cloud.PowerOn},
	world.Stopping:       {State: cloud.Exists, Power: cloud.PowerGoingOff},
	world.Stopped:        {State: cloud.Exists, Power: cloud.PowerOff, Stopped: true},
	world.Starting:       {State: cloud.Exists, Power: cloud.PowerGoingOn, Stopped: true},
	world.InError:        {State: cloud.Errored},
	world.Terminated:     {State: cloud.Deleted},
	world.RecordDeleted:  {State: cloud.Unproven},
}

var errCloudDown = errors.New("the cloud does not answer")

func (c *cluster) Lookup(_ context.Context, ref cloud.Ref) (cloud.Instance, error) {
	if answer, answered := cloudAnswers[c.AskCloud(c.Server(strings.TrimPrefix(ref.ProviderID, idPrefix)))]; answered {
		return answer, nil
	}
	return cloud.Instance{}, errCloudDown
}

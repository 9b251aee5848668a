package simulation

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/report"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/world"
)

// cluster is the API server and the cloud as the leader's jobs see them. It stores machineguard's own objects, and
// passes the rest on to the world.
type cluster struct {
	*world.World
	noHistory
	labels map[*world.Pool]map[string]string
	// policyFacts is nil while there is no GuardPolicy.
	policyFacts *fleet.Policy
	repairs     map[string]*fleet.Repair
	// repairLog has the name of a Repair for each write to it.
	repairLog []string
	state     *fleet.StoredState
	// audited has the verdicts of the audit lines.
	audited []string
	// crashed fails every call from the moment at which the leader is killed.
	crashed bool
}

// noHistory has the calls of the job that is not run.
type noHistory struct{ report.API }

var (
	errKilled   = errors.New("the process was killed")
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("the object has been modified"))
	errNotFound = apierrors.NewNotFound(schema.GroupResource{}, "")
)

func newCluster(w *world.World) *cluster {
	c := &cluster{World: w, labels: map[*world.Pool]map[string]string{}, repairs: map[string]*fleet.Repair{}}
	for i := range w.Pools {
		c.labels[&w.Pools[i]] = map[string]string{"pool": w.Pools[i].Name, "machine.openshift.io/zone": w.Pools[i].Zone}
	}
	c.storePolicy(c.policySpec(""))
	return c
}

func (c *cluster) policySpec(mode v1alpha1.RepairMode) (spec v1alpha1.GuardPolicySpec) {
	spec.Repair = v1alpha1.RepairPolicy{Mode: mode, MaxInFlight: new(int32(c.MaxInFlight)), MaxPerHour: new(int32(c.MaxPerHour))}
	if c.Warn {
		spec.Admission.Mode = v1alpha1.AdmissionWarn
	}
	for _, p := range c.Pools {
		entry := v1alpha1.PoolPolicy{Name: p.Name}
		entry.Selector.MatchLabels = map[string]v1alpha1.LabelValue{"pool": v1alpha1.LabelValue(p.Name)}
		if p.Fenced {
			entry.Repair.FenceAfter = v1alpha1.Timeout(world.FenceAfter.String())
		}
		switch p.Entry {
		case world.NoEntry:
			if !p.Fenced {
				continue
			}
		case world.Observes:
			entry.Repair.Mode = v1alpha1.RepairObserve
		case world.Refuses:
			entry.Repair.HealthCheckDeletes = v1alpha1.DeletesRefuse
		case world.Allows:
			entry.Repair.HealthCheckDeletes = v1alpha1.DeletesAllow
		case world.NeverSkips:
			entry.Drain.UnreachableTimeout = "never"
		}
		spec.Pools = append(spec.Pools, entry)
	}
	return spec
}

func (c *cluster) storePolicy(spec v1alpha1.GuardPolicySpec) {
	version := strconv.Itoa(c.NextVersion())
	meta := metav1.ObjectMeta{Name: v1alpha1.PolicyName, UID: types.UID(version), ResourceVersion: version}
	if c.policyFacts != nil {
		meta.UID = c.policyFacts.UID
	}
	c.policyFacts = fleet.NewPolicy(&v1alpha1.GuardPolicy{ObjectMeta: meta, Spec: spec})
}

// mayWrite checks a write's precondition, and is where the leader crashes.
func (c *cluster) mayWrite(exists bool, version int, precondition fleet.Meta) error {
	if c.WritesUntilCrash > 0 {
		c.WritesUntilCrash--
		c.crashed = c.crashed || c.WritesUntilCrash == 0
	}
	switch {
	case c.crashed:
		return errKilled
	case !exists:
		return errNotFound
	case strconv.Itoa(version) != precondition.ResourceVersion:
		return errConflict
	}
	return nil
}

func (c *cluster) writeMachine(m fleet.Meta, write func(*world.Server)) error {
	s := c.Server(m.Name)
	if s == nil || s.Machine == nil {
		return c.mayWrite(false, 0, m)
	}
	err := c.mayWrite(true, s.Machine.Version, m)
	if err == nil {
		write(s)
	}
	return err
}

func (c *cluster) writeNode(n fleet.Meta, write func(*world.Server)) error {
	s := c.Server(n.Name)
	if s == nil || s.Node == nil {
		return c.mayWrite(false, 0, n)
	}
	err := c.mayWrite(true, s.Node.Version, n)
	if err == nil {
		write(s)
	}
	return err
}

func (c *cluster) DeleteMachine(_ context.Context, m fleet.Meta) error {
	return c.writeMachine(m, c.World.DeleteMachine)
}

func (c *cluster) Annotate(_ context.Context, m fleet.Meta, annotations map[string]string) error {
	if _, skips := annotations[fleet.AnnotationExcludeDraining]; skips {
		return c.writeMachine(m, c.SkipDrain)
	}
	return c.writeMachine(m, func(s *world.Server) { c.World.Annotate(s, annotations) })
}

func (c *cluster) RemoveAnnotation(_ context.Context, m fleet.Ref, key string) error {
	if key == v1alpha1.AnnotationApprove {
		return c.writeMachine(m.Meta, c.RemoveApproval)
	}
	return c.writeMachine(m.Meta, c.WithdrawSkip)
}

func (c *cluster) SetOutOfService(_ context.Context, n fleet.Meta, out bool) error {
	return c.writeNode(n, func(s *world.Server) { c.World.SetOutOfService(s, out) })
}

// A server's pod and its volume's attachment have the server's name.
func (c *cluster) writeWorkload(name string, write func(*world.Server)) error {
	err := c.mayWrite(true, 0, metaOf("", 0))
	if s := c.Server(name); err == nil && s != nil {
		write(s)
	}
	return err
}

func (c *cluster) ForceDeletePod(_ context.Context, pod fleet.Pod) error {
	return c.writeWorkload(pod.Name, c.World.ForceDeletePod)
}

func (c *cluster) DeleteAttachment(_ context.Context, a fleet.Meta) error {
	return c.writeWorkload(a.Name, c.World.DeleteAttachment)
}

func (c *cluster) SwitchOff(_ context.Context, ref cloud.Ref) error {
	return c.request(ref, c.World.SwitchOff)
}
func (c *cluster) SwitchOn(_ context.Context, ref cloud.Ref) error {
	return c.request(ref, c.World.SwitchOn)
}

func (c *cluster) request(ref cloud.Ref, request func(*world.Server) error) error {
	err := c.mayWrite(true, 0, metaOf("", 0))
	if err == nil {
		err = request(c.Server(strings.TrimPrefix(ref.ProviderID, idPrefix)))
	}
	if errors.Is(err, world.ErrRefused) {
		return cloud.ErrRefused
	}
	return err
}

func (c *cluster) DeleteNode(_ context.Context, n fleet.Meta) error {
	return c.writeNode(n, c.World.DeleteNode)
}

func (c *cluster) Cordon(_ context.Context, n fleet.Meta) error {
	return c.writeNode(n, c.World.Cordon)
}

func (c *cluster) pool(name string) *world.Pool {
	return &c.Pools[slices.IndexFunc(c.Pools, func(p world.Pool) bool { return p.Name == name })]
}

func (c *cluster) WakeHealthCheck(_ context.Context, name string, _ time.Time) error {
	c.World.WakeHealthCheck(c.pool(name))
	return nil
}

func (c *cluster) CreatePolicy(_ context.Context, like fleet.RememberedPolicy) error {
	if c.policyFacts == nil {
		c.storePolicy(like.Spec)
	}
	return nil
}

func (*cluster) SetPolicyStatus(context.Context, v1alpha1.GuardPolicyStatus) error { return nil }

func (c *cluster) SaveState(_ context.Context, s *fleet.State, _ string) (*fleet.StoredState, error) {
	if c.crashed {
		return nil, errKilled
	}
	c.state = &fleet.StoredState{Meta: metaOf(fleet.StateName, c.NextVersion()), State: s}
	return c.state, nil
}

func (c *cluster) audit(r *audit.Record) { c.audited = append(c.audited, string(r.Verdict)) }

func (c *cluster) CreateRepair(_ context.Context, r *fleet.Repair) (*fleet.Repair, error) {
	if c.repairs[r.Name] != nil {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{}, r.Name)
	}
	if err := c.mayWrite(true, 0, metaOf("", 0)); err != nil {
		return nil, err
	}
	c.repairs[r.Name] = &fleet.Repair{Meta: metaOf(r.Name, c.NextVersion()), Created: stored(c.Now), Spec: r.Spec, Status: r.Status}
	c.repairLog = append(c.repairLog, r.Name)
	return c.repairs[r.Name], nil
}

func (c *cluster) changeRepair(meta fleet.Meta, change func(*fleet.Repair)) (*fleet.Repair, error) {
	if c.repairs[meta.Name] == nil {
		return nil, errNotFound
	}
	r := *c.repairs[meta.Name]
	version, _ := strconv.Atoi(r.ResourceVersion)
	if err := c.mayWrite(true, version, meta); err != nil {
		return nil, err
	}
	change(&r)
	r.Meta, c.repairs[r.Name] = metaOf(r.Name, c.NextVersion()), &r
	c.repairLog = append(c.repairLog, r.Name)
	return &r, nil
}

func (c *cluster) SetRepairSpec(_ context.Context, meta fleet.Meta, spec v1alpha1.RepairSpec) (*fleet.Repair, error) {
	return c.changeRepair(meta, func(r *fleet.Repair) { r.Spec = spec })
}

func (c *cluster) SetRepairStatus(_ context.Context, meta fleet.Meta, status v1alpha1.RepairStatus) (*fleet.Repair, error) {
	return c.changeRepair(meta, func(r *fleet.Repair) { r.Status = status })
}

func (c *cluster) DeleteRepair(_ context.Context, meta fleet.Meta) error {
	_, err := c.changeRepair(meta, func(*fleet.Repair) {})
	if err == nil {
		delete(c.repairs, meta.Name)
	}
	return err
}

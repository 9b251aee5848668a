package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
)

const (
	reportPause = time.Second
	// holdsListed is the CRD's limit.
	holdsListed = 50
)

// reporter shows the board in the metrics and in the GuardPolicy's status, and creates the GuardPolicy if there is none.
type reporter struct {
	*shared
	// looping names the MachineSets that it has put on the board.
	looping []string
}

// report is the reporter's part of the GuardPolicy's status. No field is left out, so that a merge patch clears the empty ones.
type report struct {
	AdmissionMode v1alpha1.AdmissionMode `json:"admissionMode"`
	RepairMode    v1alpha1.RepairMode    `json:"repairMode"`
	HoldCount     int32                  `json:"holdCount"`
	Holds         []v1alpha1.Hold        `json:"holds"`
}

func (r *reporter) step(ctx context.Context) time.Time {
	next := r.postLoops(ctx)
	holds, troubled := r.board.summary()
	counts := map[decide.Reason]float64{}
	for _, hold := range holds {
		counts[decide.Reason(hold.Reason)]++
	}
	for _, reason := range decide.HoldReasons {
		metrics.Holds.WithLabelValues(string(reason)).Set(counts[reason])
	}
	metrics.TroubledMachines.Set(float64(troubled))

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := r.publish(ctx, holds); err != nil {
		log.FromContext(ctx).Error(err, "will try again")
		return time.Now().Add(retryPause)
	}
	return next
}

func (r *reporter) postLoops(ctx context.Context) (next time.Time) {
	loops := map[string]decide.Verdict{}
	sets := map[string]fleet.Meta{}
	r.View.Read(func(f *fleet.Fleet) {
		for set := range f.Sets.All() {
			if v := decide.Loop(f, set, time.Now()); v.State != "" {
				loops[set.Name], sets[set.Name] = v, set.Meta
			}
		}
	})
	for _, name := range r.looping {
		if _, still := loops[name]; !still {
			r.board.remove(kindMachineSet, name)
		}
	}
	r.looping = nil
	for name, v := range loops {
		logger := log.FromContext(ctx).WithValues("kind", kindMachineSet, "name", name)
		r.board.post(log.IntoContext(ctx, logger), kindMachineSet, sets[name], v)
		r.looping, next = append(r.looping, name), decide.Earliest(next, v.Revisit)
	}
	return next
}

func (r *reporter) publish(ctx context.Context, holds []v1alpha1.Hold) error {
	var policy *fleet.Policy
	r.View.Read(func(f *fleet.Fleet) { policy = f.Policy() })
	object := &v1alpha1.GuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.PolicyName}}
	if policy == nil {
		if err := r.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("creating the GuardPolicy: %w", err)
		}
		return nil
	}
	stored := report{policy.Status.AdmissionMode, policy.Status.RepairMode, policy.Status.HoldCount, policy.Status.Holds}
	current := report{policy.Config.Admission.Mode, policy.Config.Repair.Mode, int32(len(holds)), holds[:min(len(holds), holdsListed)]}
	if equality.Semantic.DeepEqual(stored, current) {
		return nil
	}
	body, err := json.Marshal(map[string]report{"status": current})
	if err == nil {
		err = r.Client.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, body))
	}
	if err != nil {
		return fmt.Errorf("writing the GuardPolicy's status: %w", err)
	}
	return nil
}

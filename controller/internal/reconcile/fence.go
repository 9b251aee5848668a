package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

// takeStep moves a fence on. The record's version is the precondition of the request, so a former leader makes none.
func (p Parts) takeStep(ctx context.Context, facts decide.Facts, v decide.Verdict) error {
	step := v.Step
	machine, node := facts.Objects()
	if step.Untaint {
		if err := p.untaint(ctx, node); err != nil {
			return err
		}
	}
	record, err := p.Records.Advance(ctx, step.Record, step.Status)
	if err != nil {
		return err
	}
	switch to := step.Status.Fence.Step; {
	case to == step.Record.Status.Fence.Step:
	case to == v1alpha1.FenceBack && step.Status.Message != "":
		p.Records.Events.Warning(facts.Subject(), "Fence"+string(to), step.Status.Message)
	default:
		p.Records.Events.Normal(facts.Subject(), "Fence"+string(to), fmt.Sprintf("%s (Repair %s)", v.Message, record.Name))
	}
	if step.Request == "" {
		return nil
	}
	request := p.Cloud.SwitchOn
	if step.Request == cloud.PowerOff {
		request = p.Cloud.SwitchOff
	}
	// A failure goes into the record, where the next verdict finds it and paces the next try.
	err = request(ctx, evidence.QuestionAbout(machine).Ref)
	if status := step.AfterRequest(err, errors.Is(err, cloud.ErrRefused), p.Clock.Now()); status != step.Status {
		_, err = p.Records.Advance(ctx, record, status)
		return err
	}
	return nil
}

// untaint leaves a taint that a person has put in the place of ours.
func (p Parts) untaint(ctx context.Context, n *fleet.Node) error {
	if n.OnlyEvicting {
		return p.API.RemoveAnnotation(ctx, fleet.Ref{Kind: fleet.KindNode, Meta: n.Meta}, v1alpha1.AnnotationReleased)
	}
	return p.API.SetOutOfService(ctx, n.Meta, false)
}

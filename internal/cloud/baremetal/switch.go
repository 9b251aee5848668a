package baremetal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
)

// annotationOurs has a suffix, or the operator would take it off and start the host again at once.
const annotationOurs = annotationReboot + "/machineguard"

// request is its value. The operator and its webhook read the mode, and pass over fields that they do not know.
type request struct {
	Mode    string    `json:"mode"`
	Machine types.UID `json:"machineUID"`
}

// requestedFor reports whether the host has our annotation, and for which Machine.
func (h *host) requestedFor() (machine types.UID, requested bool) {
	value, requested := h.Annotations[annotationOurs]
	var r request
	// One that someone has garbled is for no Machine.
	_ = json.Unmarshal([]byte(value), &r)
	return r.Machine, requested
}

// SwitchOff implements cloud.Switch.
func (h *Hosts) SwitchOff(ctx context.Context, ref cloud.Ref) error {
	return h.change(ctx, ref, func(ctx context.Context, found *host) error {
		switch instance := found.instanceOf(ref); {
		case instance.Power == cloud.PowerGoingOff, instance.Power == cloud.PowerOff:
			return nil
		case instance.Power != cloud.PowerOn:
			return connect.Refused(errors.New(instance.Detail))
		case instance.Unstoppable != "":
			return connect.Refused(errors.New(instance.Unstoppable))
		}
		// A soft stop would give a hung guest 3 minutes.
		value, err := json.Marshal(request{Mode: "hard", Machine: ref.MachineUID})
		if err != nil {
			return connect.Refused(err)
		}
		return h.annotate(ctx, found, new(string(value)))
	})
}

// SwitchOn implements cloud.Switch. It takes our request back in any state of the host, and leaves those of others.
func (h *Hosts) SwitchOn(ctx context.Context, ref cloud.Ref) error {
	return h.change(ctx, ref, func(ctx context.Context, found *host) error {
		if found == nil {
			return connect.Refused(errors.New(found.instanceOf(ref).Detail))
		}
		machine, requested := found.requestedFor()
		if !requested || machine != ref.MachineUID && !found.belongsTo(ref) {
			return nil
		}
		return h.annotate(ctx, found, nil)
	})
}

// change judges the host afresh if it has changed between the read and the write.
func (h *Hosts) change(ctx context.Context, ref cloud.Ref, write func(context.Context, *host) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		found, err := h.read(ctx, ref)
		if err != nil {
			return connect.Refused(err)
		}
		return write(ctx, found)
	})
}

// annotate sets our annotation or, given nil, removes it, unless the host has changed since it was read.
func (h *Hosts) annotate(ctx context.Context, found *host, value *string) error {
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {found.ResourceVersion, map[string]*string{annotationOurs: value}}})
	if err != nil {
		return connect.Refused(err)
	}
	var object unstructured.Unstructured
	object.SetGroupVersionKind(hostKind)
	object.SetNamespace(found.Namespace)
	object.SetName(found.Name)
	if err := h.api.Patch(ctx, &object, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return describeWrite(found.Name, err)
	}
	return nil
}

func describeWrite(name string, err error) error {
	var reply *apierrors.StatusError
	var status int
	if errors.As(err, &reply) {
		status = int(reply.Status().Code)
	}
	err = fmt.Errorf("annotating BareMetalHost %s: %w", name, err)
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w: %s grants the permission to patch it", err, connect.FencingComponent)
	}
	if connect.NotTaken(status, err) || apierrors.IsInvalid(err) {
		return connect.Refused(err)
	}
	return err
}

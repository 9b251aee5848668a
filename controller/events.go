package controller

import (
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	kindMachine    = "Machine"
	kindMachineSet = "MachineSet"
	kindNode       = "Node"

	messageLimit = 1024
)

// presentable makes a message that may quote anyone fit for `oc describe`.
func presentable(message string) string { return text.Clip(text.Plain(message), messageLimit) }

func (o Options) event(kind string, about fleet.Meta, eventType, reason, message string) {
	ref := &corev1.ObjectReference{APIVersion: "v1", Kind: kind, Name: about.Name, UID: about.UID}
	if kind != kindNode {
		ref.APIVersion, ref.Namespace = machinev1.GroupVersion.String(), o.Namespace
	}
	o.Events.Event(ref, eventType, reason, presentable(message))
}

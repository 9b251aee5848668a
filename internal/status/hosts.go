package status

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/fleet"
)

const kindHost = "BareMetalHost"

// host is what a BareMetalHost says. The bare-metal provider copies none of it to the Machine, and writes no Event.
type host struct{ state, errorMessage string }

func (s *Snapshot) readHosts(ctx context.Context) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: kindHost + "List"})
	s.gaps.note(kindHost, s.source.Reader.List(ctx, &list, client.InNamespace(s.source.Namespace)))
	s.hosts = map[string]host{}
	for _, item := range list.Items {
		word := func(path ...string) string {
			found, _, _ := unstructured.NestedString(item.Object, path...)
			return found
		}
		s.hosts[item.GetName()] = host{word("status", "provisioning", "state"), word("status", "errorMessage")}
	}
}

// withHost adds what a Machine's host says, where the host may be the cause.
func (b *builder) withHost(s symptom, m *fleet.Machine) symptom {
	name := b.machineWords[m.Name].host
	h, read := b.hosts[name]
	waitsForHost := slices.Contains([]Cause{Provisioning, NotJoining, Deleting, DeletionStuck}, s.cause)
	if name == "" || !waitsForHost && h.errorMessage == "" {
		return s
	}
	said := remark{key: "host" + h.state, text: "its BareMetalHost " + name + " is in the state " + quote(h.state)}
	switch {
	case !read:
		said.text = "see its BareMetalHost " + name + " for the state of the host, and any error"
	case h.errorMessage != "":
		said.key = withoutIDs(h.errorMessage, name)
		said.text += ", with the error " + quote(h.errorMessage)
		if s.cause == Provisioning || s.cause == NotJoining {
			s.cause = CreateError
		} else if waitsForHost {
			s.cause = DeleteError
		}
	}
	if !waitsForHost {
		return s.saying(said)
	}
	s.facts = slices.Insert(s.facts, 0, said)
	s.command = b.oc("describe", "baremetalhost/"+name)
	return s
}

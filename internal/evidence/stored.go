package evidence

import (
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// maxStoredBytes leaves room under a ConfigMap's limit of 1 MiB.
const maxStoredBytes = 1000 << 10

// stored is a State as its ConfigMap has it.
type stored struct {
	fleet.State
	ledger
	// TooLarge says that the ledger did not fit, and was left out.
	TooLarge bool `json:"tooLarge,omitempty"`
}

// ReadState decodes the ConfigMap.
func ReadState(in *corev1.ConfigMap) *fleet.StoredState {
	var s stored
	var problem string
	if err := json.Unmarshal([]byte(in.Data[fleet.StateKey]), &s); err != nil {
		s, problem = stored{}, "ConfigMap "+fleet.StateName+" cannot be read: "+text.Error(err)
	} else if s.TooLarge {
		problem = "ConfigMap " + fleet.StateName + " lacks its evidence, which was too large for it"
	}
	return &fleet.StoredState{Meta: fleet.MetaOf(in), State: s.into(&s.State), Unreadable: problem}
}

// Encode returns what ReadState reads. To fit, it first leaves out the wording, and then says that it does not.
func Encode(s *fleet.State) string {
	whole := stored{State: *s, ledger: ledgerOf(s)}
	if encoded := encode(whole); len(encoded) <= maxStoredBytes {
		return encoded
	}
	whole.Instances = maps.Clone(whole.Instances)
	for instance, e := range whole.Instances {
		e.Detail, e.FailedMachine = "", ""
		if e.Proof != "" {
			e.Proof = "deleted"
		}
		whole.Instances[instance] = e
	}
	if encoded := encode(whole); len(encoded) <= maxStoredBytes {
		return encoded
	}
	return encode(stored{State: *s, TooLarge: true})
}

func encode(s stored) string {
	// It holds only times and what was decoded from JSON, so it encodes.
	encoded, _ := json.Marshal(s)
	return string(encoded)
}

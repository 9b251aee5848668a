package audit

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

const (
	// recordType tells our lines from others where a collector merges standard output and standard error.
	recordType = "machineguard-audit"

	// Far above any real check, and far below the 3 MB that a request may have.
	maxSpecBytes = 64 << 10
	maxFindings  = 100
)

// Record is one line of the trail.
type Record struct {
	Time        time.Time          `json:"time"`
	Type        string             `json:"type"`
	Verdict     policies.Outcome   `json:"verdict"`
	RequestUID  string             `json:"requestUID"`
	User        string             `json:"user"`
	Groups      []string           `json:"groups"`
	Operation   string             `json:"operation"`
	DryRun      bool               `json:"dryRun"`
	Object      Object             `json:"object"`
	Findings    []policies.Finding `json:"findings"`
	WaiveReason string             `json:"waiveReason,omitempty"`
	// Approval is the reason given with one. Changes says how the policy or a hands-off differs from before.
	Approval string   `json:"approval,omitempty"`
	Changes  []string `json:"changes,omitempty"`
	// Intervention is true for a request by which someone steps in. No rule has judged it.
	Intervention bool `json:"-"`
	// Spec is the submitted spec. In a record that was cut short it may be a string holding its beginning.
	Spec      json.RawMessage `json:"spec"`
	Truncated bool            `json:"truncated,omitempty"`
}

// Object names what was submitted.
type Object struct {
	Kind         string `json:"kind"`
	Namespace    string `json:"namespace"`
	Name         string `json:"name"`
	GenerateName string `json:"generateName,omitempty"`
}

// Rules lists the distinct rules whose findings led to the verdict, separated by commas.
func (r *Record) Rules() string {
	var ids []string
	for _, f := range r.Findings {
		if f.Outcome == r.Verdict && !slices.Contains(ids, f.Rule) {
			ids = append(ids, f.Rule)
		}
	}
	return strings.Join(ids, ",")
}

// line encodes the record, cut to a bounded size.
func (r *Record) line() ([]byte, error) {
	out := *r
	out.Type, out.Time = recordType, r.Time.UTC()
	if len(out.Findings) > maxFindings {
		out.Findings, out.Truncated = out.Findings[:maxFindings], true
	}
	if len(out.Spec) > maxSpecBytes {
		// A string always encodes.
		out.Spec, _ = json.Marshal(text.Clip(string(out.Spec), maxSpecBytes))
		out.Truncated = true
	}
	line, err := json.Marshal(&out)
	return append(text.PlainJSON(line), '\n'), err
}

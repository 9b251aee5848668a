package policies

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	fieldSelector     = "spec.selector"
	fieldConditions   = "spec.unhealthyConditions"
	fieldMaxUnhealthy = "spec.maxUnhealthy"
	fieldStartup      = "spec.nodeStartupTimeout"

	// What the CRD and the stock controller put in place of an absent value.
	defaultMaxUnhealthy = "100%"
	defaultStartup      = "10m"
)

// document leaves raw each value that the CRD's schema admits and the stock Go type may not.
type document struct {
	Metadata struct {
		Name        string            `json:"name"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec *documentSpec `json:"spec"`
}

type documentSpec struct {
	Selector   documentSelector `json:"selector"`
	Conditions boundedList[struct {
		Type    string          `json:"type"`
		Status  string          `json:"status"`
		Timeout json.RawMessage `json:"timeout"`
	}] `json:"unhealthyConditions"`
	MaxUnhealthy        json.RawMessage `json:"maxUnhealthy"`
	NodeStartupTimeout  json.RawMessage `json:"nodeStartupTimeout"`
	RemediationTemplate *struct{}       `json:"remediationTemplate"`
}

type documentSelector struct {
	MatchLabels      map[string]string                            `json:"matchLabels"`
	MatchExpressions boundedList[metav1.LabelSelectorRequirement] `json:"matchExpressions"`
}

// Parse reads a whole MachineHealthCheck from JSON. It never fails: what it cannot read becomes an unreadable-value finding.
func Parse(raw []byte) *HealthCheck {
	var doc document
	// Field names are case-sensitive here, as in the API server. A field of the wrong type leaves the others filled in.
	err := kjson.Unmarshal(raw, &doc)
	notes := doc.Metadata.Annotations
	_, paused := notes["cluster.x-k8s.io/paused"]
	h := &HealthCheck{
		name:        doc.Metadata.Name,
		hasSpec:     doc.Spec != nil,
		paused:      paused,
		annotations: slices.Sorted(maps.Keys(notes)),
		waiver:      parseWaiver(notes[v1alpha1.AnnotationWaive], notes[v1alpha1.AnnotationWaiveReason]),
	}
	spec := doc.Spec
	if spec == nil {
		spec = &documentSpec{}
	}
	h.templated = spec.RemediationTemplate != nil
	h.external = h.templated || notes["machine.openshift.io/remediation-strategy"] == "external-baremetal"
	if err != nil {
		h.badSelector = true
		h.reject(unreadable{kind: kindStructure, field: "spec", shown: "the object", undecodable: true,
			problem: "does not fit the MachineHealthCheck schema: " + text.Quote(err.Error())})
	} else {
		h.readSelector(&spec.Selector)
	}
	conditions, more := spec.Conditions.entries()
	if more {
		h.rejectSize(fieldConditions, maxEntries)
	}
	for i, c := range conditions {
		t := trigger{c.Type, c.Status}
		at := unreadable{kind: kindConditionTimeout, field: conditionField(i, "timeout"), owner: t.String()}
		h.conditions = append(h.conditions, condition{t, h.readTimeout(c.Timeout, at)})
	}
	h.limit = h.readLimit(orDefault(spec.MaxUnhealthy, defaultMaxUnhealthy))
	h.startup = h.readTimeout(orDefault(spec.NodeStartupTimeout, defaultStartup), unreadable{kind: kindStartupTimeout, field: fieldStartup})
	h.identifyOversized(raw)
	return h
}

// ParseStored is Parse for a check that a cluster holds. It also reads the status, which no request or file can set.
func ParseStored(raw []byte) *HealthCheck {
	h := Parse(raw)
	var object struct {
		Status machinev1.MachineHealthCheckStatus `json:"status"`
	}
	if err := kjson.Unmarshal(raw, &object); err != nil {
		h.reject(unreadable{kind: kindStatus, field: "status", shown: "it", undecodable: true,
			problem: "does not fit the stock controller's types: " + text.Quote(err.Error())})
	}
	return h
}

func conditionField(index int, name string) string {
	return fieldConditions + "[" + strconv.Itoa(index) + "]." + name
}

func absent(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

func orDefault(raw json.RawMessage, value string) json.RawMessage {
	if absent(raw) {
		return json.RawMessage(strconv.Quote(value))
	}
	return raw
}

func (h *HealthCheck) reject(u unreadable) { h.unreadable = append(h.unreadable, u) }

func (h *HealthCheck) readTimeout(raw json.RawMessage, at unreadable) timeout {
	if absent(raw) {
		return timeout{missing: true, readable: true}
	}
	var t timeout
	if json.Unmarshal(raw, &t.typed) != nil {
		at.shown, at.problem, at.undecodable = showRaw(raw), "is not a string", true
		h.reject(at)
		return t
	}
	value, err := time.ParseDuration(t.typed)
	switch {
	case err != nil:
		at.problem, at.undecodable = "is not a duration that Go can read (units up to h, no spaces, under 292 years)", true
	case value < 0:
		at.problem = "is negative, so it has run out before it starts and Machines are replaced at once"
	default:
		t.value, t.readable = value, true
		return t
	}
	at.shown = text.Quote(t.typed)
	h.reject(at)
	return t
}

// readLimit follows the stock controller, to which a string without "%" is a count.
func (h *HealthCheck) readLimit(raw json.RawMessage) limit {
	at := unreadable{kind: kindLimit, field: fieldMaxUnhealthy}
	var value intstr.IntOrString
	if value.UnmarshalJSON(raw) != nil {
		at.shown, at.problem, at.undecodable = showRaw(raw), "is neither a string nor a whole number of 32 bits", true
		h.reject(at)
		return limit{typed: at.shown}
	}
	l := limit{typed: value.String(), quoted: value.Type == intstr.String}
	digits, percent := strings.CutSuffix(l.typed, "%")
	n, err := strconv.Atoi(digits)
	switch {
	case err != nil:
		at.problem = "is not a number that the stock controller can read, so this check never remediates"
	case n < 0:
		l.value, at.problem = n, "is negative, so this check never remediates"
	default:
		l.value, l.percent, l.readable = n, percent, true
		return l
	}
	at.shown = l.String()
	h.reject(at)
	return l
}

func showRaw(raw json.RawMessage) string { return text.Plain(text.Clip(string(raw), 120)) }

// String shows the value as it would be typed.
func (l limit) String() string {
	if l.quoted {
		return text.Quote(l.typed)
	}
	return l.typed
}

func countLimit(n int) limit { return limit{typed: strconv.Itoa(n), value: n, readable: true} }

func percentLimit(p int) limit {
	return limit{typed: fmt.Sprintf("%d%%", p), quoted: true, value: p, percent: true, readable: true}
}

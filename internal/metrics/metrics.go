// Package metrics defines every metric of ours. Each label but pool takes its values from a fixed list.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var with = promauto.With(metrics.Registry)

// Admission.
var (
	AdmissionRequests = with.NewCounterVec(prometheus.CounterOpts{
		Name: "machineguard_admission_requests_total",
		Help: "Admission requests, by webhook and verdict.",
	}, []string{"webhook", "verdict"})
	AdmissionVerdicts = with.NewCounterVec(prometheus.CounterOpts{
		Name: "machineguard_admission_verdicts_total",
		Help: "Findings at admission, by rule and what came of them.",
	}, []string{"rule", "verdict"})
	AuditFailures = with.NewCounterVec(prometheus.CounterOpts{
		Name: "machineguard_audit_failures_total",
		Help: "Audit records that could not be written, by sink: log, rejection or history.",
	}, []string{"sink"})
	Findings = with.NewGaugeVec(prometheus.GaugeOpts{
		Name: "machineguard_findings",
		Help: "Findings on stored objects, by rule and action: Deny or Warn. Set by the leader.",
	}, []string{"rule", "action"})
)

// Repair. Only the leader sets these.
var (
	Repairs = with.NewCounterVec(prometheus.CounterOpts{
		Name: "machineguard_repairs_total",
		Help: "Repairs, by action and outcome: Executed, Abandoned or Observed.",
	}, []string{"action", "outcome"})
	Holds = with.NewGaugeVec(prometheus.GaugeOpts{
		Name: "machineguard_holds",
		Help: "Objects in trouble that are not being acted on, by reason.",
	}, []string{"reason"})
	TroubledMachines = with.NewGauge(prometheus.GaugeOpts{
		Name: "machineguard_troubled_machines",
		Help: "Machines that are lost, have an unreachable Node or are held, whatever happens next.",
	})
	StrandedPods = with.NewGaugeVec(prometheus.GaugeOpts{
		Name: "machineguard_stranded_pods",
		Help: "Pods that a Node which is down or gone has stranded, until a successor starts, by the Node's MachineSet.",
	}, []string{"pool"})
	Storms = with.NewGauge(prometheus.GaugeOpts{
		Name: "machineguard_storms",
		Help: "Storms under way. A zone's and the whole cluster's count as one each.",
	})
	DownMachines = with.NewGaugeVec(prometheus.GaugeOpts{
		Name: "machineguard_down_machines",
		Help: "Machines whose Node is down or gone, by MachineSet and state: in a storm, or else draining.",
	}, []string{"pool", "state"})
	TimeToHeal = with.NewHistogram(prometheus.HistogramOpts{
		Name:    "machineguard_time_to_heal_seconds",
		Help:    "Time from the first sign of a lost Machine until a replacement joined.",
		Buckets: []float64{15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200},
	})
	CloudCalls = with.NewCounterVec(prometheus.CounterOpts{
		Name: "machineguard_cloud_calls_total",
		Help: "Instance lookups, by result: exists, error-state, deleted, unproven, not-found or failed.",
	}, []string{"result"})
)

// HistoryFailures counts the HistoryEntries that could not be written, by admission and by the leader.
var HistoryFailures = AuditFailures.WithLabelValues("history")

// StateImpaired is set by the leader.
var StateImpaired = with.NewGauge(prometheus.GaugeOpts{
	Name: "machineguard_state_impaired",
	Help: "1 while the ConfigMap machineguard-state cannot be read or saved.",
})

// WatchStalled is set by every replica.
var WatchStalled = with.NewGaugeVec(prometheus.GaugeOpts{
	Name: "machineguard_watch_stalled",
	Help: "1 while the watch of a kind is not keeping this replica's view current.",
}, []string{"kind"})

// CertificateExpiry is set whenever a serving certificate is loaded.
var CertificateExpiry = with.NewGauge(prometheus.GaugeOpts{
	Name: "machineguard_certificate_expiry_timestamp_seconds",
	Help: "When the serving certificate in use expires, in Unix time. 0 without one.",
})

// CertificateReloadFailures counts files that were not put in service.
var CertificateReloadFailures = with.NewCounter(prometheus.CounterOpts{
	Name: "machineguard_certificate_reload_failures_total",
	Help: "Changes of the certificate files that could not be used.",
})

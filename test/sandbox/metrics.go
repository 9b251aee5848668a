package sandbox

import (
	"bytes"
	"context"
	"errors"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics is one scrape, by family name.
type Metrics map[string]*dto.MetricFamily

// Metrics scrapes the replica over plain HTTP.
func (r *Replica) Metrics(ctx context.Context) (Metrics, error) {
	body, err := get(ctx, "http://"+r.MetricsAddress+"/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(body))
}

// Sum adds up a family's series that have all the labels, each given as "name=value". A histogram gives its count.
func (m Metrics) Sum(family string, labels ...string) float64 {
	var sum float64
	for _, series := range m[family].GetMetric() {
		missing := func(label string) bool {
			return !slices.ContainsFunc(series.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName()+"="+l.GetValue() == label })
		}
		if !slices.ContainsFunc(labels, missing) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}

// WaitForLeader returns the running replica that holds the leader Lease.
func (c *Cluster) WaitForLeader(ctx context.Context) (leader *Replica, err error) {
	err = Until(ctx, "a leader", func() error {
		for _, r := range c.Replicas() {
			if r.Exited() {
				continue
			}
			if m, err := r.Metrics(ctx); err == nil && m.Sum("leader_election_master_status") == 1 {
				leader = r
				return nil
			}
		}
		return errors.New("no running replica leads")
	})
	return leader, err
}

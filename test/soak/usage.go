package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/test/sandbox"
)

const usageSamples = 30

// usage is one reading of a replica.
type usage struct {
	mebibytes, goroutines float64
	leader                bool
}

func (s *soak) sampleUsage(ctx context.Context) error {
	s.usage = map[*sandbox.Replica][]usage{}
	replicas := s.running()
	for range usageSamples {
		if !sandbox.Sleep(ctx, s.duration/2/usageSamples) {
			return nil
		}
		for _, r := range replicas {
			m, err := r.Metrics(ctx)
			if err != nil {
				return fmt.Errorf("a replica that nothing disturbed does not answer (see %s): %w", r.LogPath, err)
			}
			s.usage[r] = append(s.usage[r], usage{
				m.Sum("process_resident_memory_bytes") / (1 << 20), m.Sum("go_goroutines"), m.Sum("leader_election_master_status") == 1,
			})
		}
	}
	return nil
}

// checkFlat compares the median of each replica's first third of readings with that of its last third. It allows a
// tenth more, plus a slack.
func (s *soak) checkFlat(unit string, slack float64, value func(usage) float64) (string, error) {
	median := func(readings []usage) float64 {
		var values []float64
		for _, u := range readings {
			values = append(values, value(u))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	var seen []string
	var err error
	for _, readings := range s.usage {
		if len(readings) < usageSamples {
			return "", errNothingToCheck
		}
		before, after := median(readings[:usageSamples/3]), median(readings[2*usageSamples/3:])
		role := "standby"
		if readings[usageSamples-1].leader {
			role = "leader"
		}
		seen = append(seen, fmt.Sprintf("%s %.0f to %.0f%s", role, before, after, unit))
		if before == 0 || after > 1.1*before+slack {
			err = errors.New("not flat")
		}
	}
	if len(seen) == 0 {
		return "", errNothingToCheck
	}
	slices.Sort(seen)
	return strings.Join(seen, ", "), err
}

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/discovery"

	"github.com/machineguard/machineguard/test/sandbox"
)

const (
	shippedReplicas = 2
	// listWindow is the period at which Go collects garbage unasked, so that each window has that once.
	listWindow = 2 * time.Minute
)

// apiServerUse is what the API server has spent, since its start or in a window.
type apiServerUse struct {
	cpu        time.Duration
	leaseLists int
}

// measureLeaseLists compares the API server's CPU under replicas that list the Leases, and under replicas that have no
// cloud and so do not. No Lease is renewed meanwhile, since the noise of those writes is larger than the difference.
func (b *scaleBench) measureLeaseLists(ctx context.Context) error {
	progress("measuring the API server's CPU twice for %s, with %d Leases", listWindow, b.size)
	if err := each(ctx, 0, b.size, func(ctx context.Context, i int) error {
		return b.Client.Create(ctx, nodeLease(machineName(i), 24*time.Hour))
	}); err != nil {
		return err
	}
	without, err := b.apiServerUnderReplicas(ctx)
	if err != nil {
		return err
	}
	with, err := b.apiServerUnderReplicas(ctx, b.cloud.Args...)
	if err != nil {
		return err
	}
	if with.leaseLists == 0 || without.leaseLists > 0 {
		return fmt.Errorf("the Leases were listed %d times with a cloud and %d without, so the difference is not their cost",
			with.leaseLists, without.leaseLists)
	}
	share := func(cpu time.Duration) string { return fmt.Sprintf("%.1f%%", 100*cpu.Seconds()/listWindow.Seconds()) }
	cost := with.cpu - without.cpu
	t := newTable(fmt.Sprintf("The API server's CPU under %d replicas, of one core", shippedReplicas),
		"Leases", "Lists in "+listWindow.String(), "Without the lists", "With them", "The lists", "Each list")
	t.add(strconv.Itoa(b.size), strconv.Itoa(with.leaseLists), share(without.cpu), share(with.cpu), share(cost),
		millis(cost/time.Duration(with.leaseLists)))
	t.print()
	return b.deleteLeases(ctx)
}

func (b *scaleBench) apiServerUnderReplicas(ctx context.Context, args ...string) (apiServerUse, error) {
	var replicas []*sandbox.Replica
	for range shippedReplicas {
		replica, _, err := b.startGuard(ctx, args...)
		if err != nil {
			return apiServerUse{}, err
		}
		replicas = append(replicas, replica)
	}
	if err := b.settle(ctx); err != nil {
		return apiServerUse{}, err
	}
	before, err := b.apiServerUse(ctx)
	if err := errors.Join(err, pause(ctx, listWindow)); err != nil {
		return apiServerUse{}, err
	}
	after, err := b.apiServerUse(ctx)
	for _, replica := range replicas {
		err = errors.Join(err, replica.Terminate())
	}
	return apiServerUse{after.cpu - before.cpu, after.leaseLists - before.leaseLists}, err
}

func (b *scaleBench) apiServerUse(ctx context.Context) (apiServerUse, error) {
	api, err := discovery.NewDiscoveryClientForConfig(b.Config)
	if err != nil {
		return apiServerUse{}, err
	}
	body, err := api.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return apiServerUse{}, fmt.Errorf("reading the API server's metrics: %w", err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	metrics := sandbox.Metrics(families)
	return apiServerUse{
		cpu:        time.Duration(metrics.Sum("process_cpu_seconds_total") * float64(time.Second)),
		leaseLists: int(metrics.Sum("apiserver_request_total", "verb=LIST", "resource=leases", "scope=namespace")),
	}, err
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/status"
	"github.com/machineguard/machineguard/test/sandbox"
)

const (
	statusRuns = 3
	// podsPerNode makes too many pods for one page, so that status asks for those of each Node.
	podsPerNode = 4
)

// measureStatus strands a tenth of the fleet and leaves it so: it must be the last section to use the fleet.
func (b *scaleBench) measureStatus(ctx context.Context) error {
	troubled := b.size / 10
	progress("stranding %d of %d Machines for status", troubled, b.size)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: "default"}}
	if err := b.Client.Create(ctx, account); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if err := each(ctx, 0, troubled, b.strandWithPods); err != nil {
		return err
	}
	// This run also builds the binary, and shows that the timed ones have the work to do.
	result := b.Machineguard(ctx, "", "status", "--no-wait", "-o", "json")
	var report status.Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || len(report.Troubled) < troubled || len(report.Unread) > 0 {
		return fmt.Errorf("status found %d of %d in trouble, and could not read %v: %s", len(report.Troubled), troubled, report.Unread, result.Stderr)
	}
	pods := 0
	for _, incident := range report.Incidents {
		pods += len(incident.Workloads)
	}
	if pods < troubled*podsPerNode {
		return fmt.Errorf("status found %d of %d pods", pods, troubled*podsPerNode)
	}
	var runs samples
	for range statusRuns {
		start := time.Now()
		if result = b.Machineguard(ctx, "", "status", "--no-wait"); result.Err() != nil {
			return result.Err()
		}
		runs = append(runs, time.Since(start))
	}
	t := newTable("status --no-wait", "Machines", "In trouble", "Pods on their Nodes", "Median", "Slowest", "Lines")
	t.add(strconv.Itoa(b.size), strconv.Itoa(len(report.Troubled)), strconv.Itoa(pods),
		seconds(runs.quantile(0.5)), seconds(runs.quantile(1)), strconv.Itoa(strings.Count(result.Stdout, "\n")))
	t.print()
	return nil
}

func (b *scaleBench) strandWithPods(ctx context.Context, i int) error {
	name := machineName(victim(i))
	for p := range podsPerNode {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: fmt.Sprint(name, "-", p)},
			Spec:       sandbox.Workload{Node: name}.Template().Spec,
		}
		if err := b.Client.Create(ctx, pod); err != nil {
			return err
		}
	}
	_, err := b.strand(ctx, name)
	return errors.Join(err, b.silence(ctx, name))
}

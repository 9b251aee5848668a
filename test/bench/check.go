package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/test/sandbox"
)

const checkRuns = 5

func benchCheck(ctx context.Context, documents int) error {
	binary, err := sandbox.Binary()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "machineguard-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	sizes := []int{documents / 10, documents, documents * 10}
	path := func(n int) string { return filepath.Join(dir, strconv.Itoa(n)+".yaml") }
	megabytes := map[int]float64{}
	for _, n := range sizes {
		input, err := checkInput(n)
		if err != nil {
			return err
		}
		if err := os.WriteFile(path(n), input, 0o600); err != nil {
			return err
		}
		megabytes[n] = float64(len(input)) / (1 << 20)
	}
	// The sizes take turns, so that a slow spell of the machine falls on all of them.
	times := map[int]samples{}
	for run := range checkRuns {
		progress("checking %v documents, run %d", sizes, run+1)
		for _, n := range sizes {
			start := time.Now()
			if out, err := exec.CommandContext(ctx, binary, "check", path(n)).CombinedOutput(); err != nil {
				return fmt.Errorf("machineguard check: %w: %.1000s", err, out)
			}
			times[n] = append(times[n], time.Since(start))
		}
	}
	t := newTable("`machineguard check`", "Documents", "Size", "Time", "Against a tenth of the input")
	for i, n := range sizes {
		growth := ""
		if i > 0 {
			growth = ratio(times[n].quantile(0.5), times[sizes[i-1]].quantile(0.5))
		}
		t.add(strconv.Itoa(n), fmt.Sprintf("%.1f MiB", megabytes[n]), seconds(times[n].quantile(0.5)), growth)
	}
	t.print()
	return nil
}

// checkInput is one YAML file of MachineSets and a health check for each.
func checkInput(documents int) ([]byte, error) {
	var b bytes.Buffer
	for i := range documents / 2 {
		pool := benchPool(i)
		pool.Replicas = 10
		for kind, object := range map[string]client.Object{
			"MachineSet":         pool.MachineSet(),
			"MachineHealthCheck": sandbox.HealthCheck(pool.Name, "40%", 5*time.Minute),
		} {
			object.GetObjectKind().SetGroupVersionKind(machinev1.GroupVersion.WithKind(kind))
			document, err := yaml.Marshal(object)
			if err != nil {
				return nil, err
			}
			b.WriteString("---\n")
			b.Write(document)
		}
	}
	return b.Bytes(), nil
}

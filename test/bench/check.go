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

const checkRuns = 3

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

	t := newTable("`machineguard check`", "Documents", "Size", "Time", "Against a tenth of the input")
	defer t.print()
	var previous time.Duration
	for _, n := range []int{documents / 10, documents, documents * 10} {
		progress("checking %d documents", n)
		input, err := checkInput(n)
		if err != nil {
			return err
		}
		path := filepath.Join(dir, "input.yaml")
		if err := os.WriteFile(path, input, 0o600); err != nil {
			return err
		}
		var times samples
		for range checkRuns {
			start := time.Now()
			if out, err := exec.CommandContext(ctx, binary, "check", path).CombinedOutput(); err != nil {
				return fmt.Errorf("machineguard check: %w: %.1000s", err, out)
			}
			times = append(times, time.Since(start))
		}
		growth := ""
		if previous > 0 {
			growth = ratio(times.quantile(0.5), previous)
		}
		previous = times.quantile(0.5)
		t.add(strconv.Itoa(n), fmt.Sprintf("%.1f MiB", float64(len(input))/(1<<20)), seconds(previous), growth)
	}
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

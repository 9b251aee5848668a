package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// ReplicaOptions shape one process of machineguard.
type ReplicaOptions struct {
	// Args follow the sandbox's own flags, and so override them.
	Args []string
	// Binary replaces the checkout's machineguard, as with an earlier release.
	Binary string
	// Env is added to the environment.
	Env []string
	// CertDir replaces the folder with the sandbox's certificate.
	CertDir string
	// Server replaces the API server's URL, for a proxy: see Cluster.ServeTLS.
	Server string
	// NoWait returns without waiting for readiness.
	NoWait bool
}

// Replica is a process of `machineguard run`, under the shipped service account.
type Replica struct {
	// The loopback addresses that it listens on, as host:port.
	WebhookAddress, MetricsAddress, HealthAddress string
	// LogPath holds its standard error, and AuditPath its standard output.
	LogPath, AuditPath string

	process *process
	// inService is the last readiness probe's result.
	inService   atomic.Bool
	terminating atomic.Bool
}

// StartReplica starts a replica and waits until it is ready. The manifests must be installed.
func (c *Cluster) StartReplica(ctx context.Context, opts ReplicaOptions) (*Replica, error) {
	path, err := Binary()
	if err != nil {
		return nil, err
	}
	config, err := c.GuardConfig(ctx)
	if err != nil {
		return nil, err
	}
	config.Host = cmp.Or(opts.Server, config.Host)
	var webhook, metrics, health int
	if err := c.reservePorts(&webhook, &metrics, &health); err != nil {
		return nil, err
	}
	base := c.path(fmt.Sprint("machineguard-", webhook))
	if err := writeKubeconfig(base+".kubeconfig", config, GuardNamespace); err != nil {
		return nil, err
	}
	r := &Replica{
		WebhookAddress: address(webhook), MetricsAddress: address(metrics), HealthAddress: address(health),
		LogPath: base + ".log", AuditPath: base + ".audit",
	}
	audit, err := appendTo(r.AuditPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = audit.Close() }()

	cmd := exec.CommandContext(c.life, cmp.Or(opts.Binary, path), append([]string{
		"run", "--kubeconfig=" + base + ".kubeconfig", "--cert-dir=" + cmp.Or(opts.CertDir, c.CertDir()),
		"--webhook-bind-address=" + r.WebhookAddress, "--metrics-bind-address=" + r.MetricsAddress,
		"--health-probe-bind-address=" + r.HealthAddress,
	}, opts.Args...)...)
	// An empty GORACE keeps race reports in the log, where Stop looks for them.
	cmd.Env = slices.Concat(os.Environ(), []string{"GORACE="}, opts.Env)
	cmd.Stdout = audit
	if r.process, err = startProcess(cmd, r.LogPath); err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.replicas = append(c.replicas, r)
	c.mu.Unlock()
	c.background.Go(func() { r.probe(c.life) })
	if opts.NoWait {
		return r, nil
	}
	return r, r.WaitUntilReady(ctx)
}

// Replicas returns every replica that was started, ended ones too.
func (c *Cluster) Replicas() []*Replica {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.replicas)
}

// probe is the kubelet's readiness probe: quick until it first passes, then cheap.
func (r *Replica) probe(ctx context.Context) {
	for pause := time.Duration(0); Sleep(ctx, pause) && !r.Exited(); {
		_, err := get(ctx, "http://"+r.HealthAddress+"/readyz")
		r.inService.Store(err == nil)
		if pause = 50 * time.Millisecond; err == nil {
			pause = 2 * time.Second
		}
	}
}

// Ready says whether the Service sends it new connections.
func (r *Replica) Ready() bool { return r.inService.Load() && !r.terminating.Load() && !r.Exited() }

// WaitUntilReady waits for Ready. It fails at once if the process ends.
func (r *Replica) WaitUntilReady(ctx context.Context) error {
	return r.process.waitFor(ctx, "machineguard to be ready", func() error {
		if r.Ready() {
			return nil
		}
		return fmt.Errorf("its log ends:\n%s", lastLines(r.Logs(), 10))
	})
}

// PID returns the process id.
func (r *Replica) PID() int { return r.process.cmd.Process.Pid }

// Exited says whether the process has ended.
func (r *Replica) Exited() bool { return r.process.exited() }

// Kill sends SIGKILL and waits for the end.
func (r *Replica) Kill() { r.process.kill() }

// Terminate ends the replica as a pod's deletion does: it leaves the Service and gets SIGTERM. It fails unless the
// process exits with 0 within a minute.
func (r *Replica) Terminate() error {
	r.terminating.Store(true)
	if err := r.process.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-r.process.done:
	case <-time.After(time.Minute):
		r.Kill()
	}
	if r.process.err != nil {
		return r.process.exitError()
	}
	return nil
}

// Logs returns its standard error so far.
func (r *Replica) Logs() string { return readFile(r.LogPath) }

// AuditLines returns the JSON lines of its standard output so far.
func (r *Replica) AuditLines() []string { return wholeLines(readFile(r.AuditPath)) }

// crash matches the runtime's reports, and the log line of a panic that controller-runtime recovered.
var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )|Observed a panic`)

func (r *Replica) crashReport() error {
	logs := r.Logs()
	at := crash.FindStringIndex(logs)
	if at == nil {
		return nil
	}
	return fmt.Errorf("machineguard raced or crashed (%s):\n%.6000s", r.LogPath, logs[at[0]:])
}

func get(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, resp.Status, body)
	}
	return body, err
}

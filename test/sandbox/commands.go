package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Result is how a command ended. If it could not be run, ExitCode is -1 and Stderr says why.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Err is nil if the command exited with 0.
func (r Result) Err() error {
	if r.ExitCode == 0 {
		return nil
	}
	return fmt.Errorf("exit code %d: %s", r.ExitCode, strings.TrimSpace(r.Stderr))
}

// OC runs oc as the administrator, in the Machines' namespace. stdin may be empty.
func (c *Cluster) OC(ctx context.Context, stdin string, args ...string) Result {
	return c.run(ctx, filepath.Join(c.programs, "oc"), stdin, args)
}

// Machineguard runs a command of the product, such as status or check, with the administrator's KUBECONFIG.
func (c *Cluster) Machineguard(ctx context.Context, stdin string, args ...string) Result {
	path, err := Binary()
	if err != nil {
		return Result{Stderr: err.Error(), ExitCode: -1}
	}
	result := c.run(ctx, path, stdin, args)
	if crash.MatchString(result.Stderr) {
		c.fail(fmt.Errorf("machineguard %s raced or crashed:\n%s", strings.Join(args, " "), result.Stderr))
	}
	return result
}

// ProgramDir is the folder that holds oc.
func (c *Cluster) ProgramDir() string { return c.programs }

func (c *Cluster) run(ctx context.Context, path, stdin string, args []string) Result {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.path("oc-cache"), "GORACE=")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	cmd.SysProcAttr = childAttributes()
	runtime.LockOSThread() // See startProcess.
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

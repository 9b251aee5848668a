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

// process is a child that does not outlive this program.
type process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
	// err is the result of Wait, once done is closed.
	err error
}

// startProcess appends the command's standard error, and its output unless that is already directed, to a log.
func startProcess(cmd *exec.Cmd, log string) (*process, error) {
	f, err := appendTo(log)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	cmd.Stderr = f
	if cmd.Stdout == nil {
		cmd.Stdout = f
	}
	cmd.SysProcAttr = childAttributes()

	p := &process{cmd: cmd, log: log, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel sends the parent-death signal when the forking thread ends, so that thread has to stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", cmd.Path, err)
	}
	return p, nil
}

// runProcess runs a command to its end. The error holds the end of its log.
func runProcess(cmd *exec.Cmd, log string) error {
	if err := os.RemoveAll(log); err != nil {
		return err
	}
	p, err := startProcess(cmd, log)
	if err != nil {
		return err
	}
	<-p.done
	if p.err != nil {
		return p.exitError()
	}
	return nil
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only for a process that has ended.
	<-p.done
}

func (p *process) exitError() error {
	return fmt.Errorf("%s ended (%s):\n%s", filepath.Base(p.cmd.Path), p.cmd.ProcessState, lastLines(readFile(p.log), 15))
}

// waitFor is Until that gives up as soon as the process ends.
func (p *process) waitFor(ctx context.Context, what string, check func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := Until(ctx, what, func() error {
		if p.exited() {
			cancel()
			return context.Canceled
		}
		return check()
	})
	if err != nil && p.exited() {
		return p.exitError()
	}
	return err
}

func appendTo(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// readFile returns a log's text, or why there is none.
func readFile(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// wholeLines leaves out a last line that is still being written.
func wholeLines(text string) []string {
	lines := strings.Split(text, "\n")
	return lines[:len(lines)-1]
}

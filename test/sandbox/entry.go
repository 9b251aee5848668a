package sandbox

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

// Main runs the body of a program that uses sandboxes, and exits. A signal ends the context, so that they are tidied up.
func Main(run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(1)
	}
}

// Finish stops the cluster at the end of some work, and returns the errors of both. Failed work keeps the logs,
// unless it was interrupted.
func (c *Cluster) Finish(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		c.KeepFiles()
		err = fmt.Errorf("%w (logs are in %s)", err, c.Dir)
	}
	return errors.Join(err, c.Stop())
}

// GuardFlag defines -guard=on|off, which is on by default.
func GuardFlag() *bool {
	on := true
	flag.Func("guard", "on, or off for the stock controllers alone", func(value string) error {
		if on = value == "on"; !on && value != "off" {
			return errors.New("must be on or off")
		}
		return nil
	})
	return &on
}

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

// Main parses the flags that define declares, and runs the body of a program that uses sandboxes. A signal ends the
// context, so that they are tidied up.
func Main(define func(), run func(context.Context) error) {
	// controller-runtime has registered a -kubeconfig, which would mean nothing here.
	flag.CommandLine = flag.NewFlagSet(filepath.Base(os.Args[0]), flag.ExitOnError)
	define()
	flag.Parse()
	if flag.NArg() > 0 {
		exit(fmt.Errorf("unexpected argument %q", flag.Arg(0)))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		exit(err)
	}
}

func exit(err error) {
	fmt.Fprintf(os.Stderr, "%s: %v\n", flag.CommandLine.Name(), err)
	os.Exit(1)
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
func GuardFlag(on *bool) {
	*on = true
	flag.Func("guard", "on, or off for the stock controllers alone", func(value string) error {
		if *on = value == "on"; !*on && value != "off" {
			return errors.New("must be on or off")
		}
		return nil
	})
}

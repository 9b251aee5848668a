package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/machineguard/machineguard/certs"
	"github.com/machineguard/machineguard/controller"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/deleteguard"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/watch"
	"github.com/machineguard/machineguard/webhook"
)

type runFlags struct {
	clusterFlags
	serverFlags
	cloudFlags
	auditLog string
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Serve the webhooks and run the controllers",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), startLog(cmd.ErrOrStderr())) },
	}
	flags := cmd.Flags()
	f.clusterFlags.bind(flags)
	f.serverFlags.bind(flags)
	f.cloudFlags.bind(flags)
	flags.StringVar(&f.auditLog, "audit-log", "", "file to append audit lines to (default: standard output)")
	return cmd
}

func newLogger(w io.Writer) logr.Logger {
	return logr.FromSlogHandler(slog.NewJSONHandler(text.JSONWriter{Writer: w}, nil))
}

func startLog(w io.Writer) logr.Logger {
	logger := newLogger(w)
	log.SetLogger(logger)
	klog.SetLogger(logger)
	return logger
}

func (f *runFlags) run(ctx context.Context, logger logr.Logger) error {
	kind, err := f.chosenCloud()
	if err != nil {
		return err
	}
	reloader := certs.NewReloader(f.certDir, logger.WithName("certs"))
	mgr, err := f.newManager(&f.clusterFlags, reloader)
	if err != nil {
		return err
	}
	api, err := f.client()
	if err != nil {
		return err
	}
	trail, err := audit.New(audit.Options{Path: f.auditLog, Client: api, Namespace: f.namespace, Log: logger.WithName("audit")})
	if err != nil {
		return err
	}
	events, stopEvents, err := startEvents(mgr)
	if err != nil {
		return err
	}
	defer stopEvents()

	watcher := watch.New(api, f.namespace)
	reader := kind.open(cloudParts{credentials: f.cloudCredentials, api: api, view: watcher.View, namespace: f.namespace})
	webhook.Register(mgr.GetWebhookServer(), watcher.View, trail)
	guard := &deleteguard.Guard{API: cluster.New(api, f.namespace), View: watcher.View, Clock: clock.RealClock{}}
	webhook.RegisterDeleteGuard(mgr.GetWebhookServer(), guard, trail)
	if err := errors.Join(
		mgr.Add(watcher),
		mgr.Add(reloader),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("certificate", reloader.Check),
		mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()),
		mgr.AddReadyzCheck("fleet", synced(watcher.View)),
		controller.Setup(mgr, controller.Options{
			Client: api, View: watcher.View, Cloud: reader, Events: events, Trail: trail, Namespace: f.namespace,
		}),
	); err != nil {
		return err
	}
	if reader != nil {
		if err := mgr.Add(onEveryReplica(watcher.FollowLeases)); err != nil {
			return err
		}
	}
	if background, hasOne := reader.(manager.Runnable); hasOne {
		if err := mgr.Add(background); err != nil {
			return err
		}
	}
	logger.Info("starting", "version", buildVersion(), "namespace", f.namespace, "cloud", f.cloud)
	return runWithTrail(ctx, mgr, trail)
}

// onEveryReplica runs whether or not this replica leads.
type onEveryReplica func(context.Context) error

func (run onEveryReplica) Start(ctx context.Context) error { return run(ctx) }
func (onEveryReplica) NeedLeaderElection() bool            { return false }

// runWithTrail stops the trail last: the manager would stop it before the webhook server has answered its last request.
func runWithTrail(ctx context.Context, mgr manager.Manager, trail *audit.Trail) error {
	trailCtx, stopTrail := context.WithCancel(context.WithoutCancel(ctx))
	flushed := make(chan error)
	go func() { flushed <- trail.Start(trailCtx) }()
	err := mgr.Start(ctx)
	stopTrail()
	return errors.Join(err, <-flushed)
}

// startEvents uses the core Event API. The newer one drops an Event that differs from the last only in its text.
func startEvents(mgr manager.Manager) (recorder record.EventRecorder, stop func(), err error) {
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, nil, fmt.Errorf("making the Event client: %w", err)
	}
	broadcaster := record.NewBroadcaster()
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: core.Events("")})
	return broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: "machineguard"}), broadcaster.Shutdown, nil
}

func synced(view *fleet.View) healthz.Checker {
	return func(*http.Request) error {
		select {
		case <-view.CanAdmit():
			return nil
		default:
			return errors.New("the fleet has not been listed yet")
		}
	}
}

package cli

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
)

const drainTime = 2 * time.Second

// drainingServer has its clients hang up before it stops. The API server keeps using its connections to a pod that has
// left the Service, and does not retry a request that crosses the closing of one.
type drainingServer struct {
	ctrlwebhook.Server
	started, draining atomic.Bool
}

// StartedChecker asks only until the answer is yes, as each question costs a TLS handshake.
func (s *drainingServer) StartedChecker() healthz.Checker {
	check := s.Server.StartedChecker()
	return func(r *http.Request) (err error) {
		if !s.started.Load() {
			err = check(r)
			s.started.Store(err == nil)
		}
		return err
	}
}

func (s *drainingServer) Register(path string, hook http.Handler) {
	s.Server.Register(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		hook.ServeHTTP(w, r)
	}))
}

func (s *drainingServer) Start(ctx context.Context) error {
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		s.draining.Store(true)
		time.AfterFunc(drainTime, stop)
	})()
	return s.Server.Start(serving)
}

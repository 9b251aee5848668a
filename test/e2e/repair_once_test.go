package e2e

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
)

// apiProxy stands between one replica and the API server.
type apiProxy struct {
	url string
	// frozen stops every watch from delivering, while all other calls go through.
	frozen atomic.Bool
}

// newAPIProxy gives each request to intercept, if there is one, along with the way to the API server.
func newAPIProxy(r repairRig, intercept func(w http.ResponseWriter, req *http.Request, forward http.Handler)) *apiProxy {
	p := &apiProxy{}
	target, err := url.Parse(r.Config.Host)
	r.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(r.Config))
	r.must(err)
	forward.ModifyResponse = func(response *http.Response) error {
		if response.Request.URL.Query().Get("watch") == "true" {
			response.Body = freezable{response.Body, p}
		}
		return nil
	}
	var handler http.Handler = forward
	if intercept != nil {
		handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { intercept(w, req, forward) })
	}
	p.url, err = r.ServeTLS(handler)
	r.must(err)
	r.t.Cleanup(func() { p.frozen.Store(false) })
	return p
}

type freezable struct {
	io.ReadCloser
	proxy *apiProxy
}

func (f freezable) Read(b []byte) (int, error) {
	n, err := f.ReadCloser.Read(b)
	for f.proxy.frozen.Load() {
		time.Sleep(50 * time.Millisecond)
	}
	return n, err
}

// deletedOnce checks the API server's own log, the records and the cloud.
func (r repairRig) deletedOnce(m machinev1.Machine) {
	r.t.Helper()
	events, err := r.APIAuditEvents()
	r.must(err)
	deletions := 0
	for _, e := range events {
		if e.User.Username == sandbox.GuardUser && e.Verb == "delete" && e.ObjectRef.Resource == "machines" &&
			e.ObjectRef.Name == m.Name && e.ResponseStatus != nil && e.ResponseStatus.Code == http.StatusOK {
			deletions++
		}
	}
	pool := m.Labels[sandbox.PoolLabel]
	if repairs, instances := r.repairs(pool), r.Sim.Records(pool); deletions != 1 || len(repairs) != 1 || len(instances) != 2 {
		r.t.Errorf("%d deletions and %d instances, want 1 and 2, with one Repair: %+v", deletions, len(instances), repairs)
	}
}

func TestALeaderKilledInMidRepairIsFollowedUpOnce(t *testing.T) {
	t.Parallel()
	for name, reachesTheServer := range map[string]bool{"between record and action": false, "between action and outcome": true} {
		t.Run(name, func(t *testing.T) {
			r := privateRepairRig(t, sandbox.Options{APIAudit: true})
			m := r.pool(sandbox.Pool{Name: "crash"})[0]
			var doomed atomic.Pointer[sandbox.Replica]
			proxy := newAPIProxy(r, func(w http.ResponseWriter, req *http.Request, forward http.Handler) {
				if req.Method != http.MethodDelete || !strings.Contains(req.URL.Path, "/machines/") {
					forward.ServeHTTP(w, req)
					return
				}
				if reachesTheServer {
					forward.ServeHTTP(unheard{}, req)
				}
				doomed.Load().Kill()
			})
			doomed.Store(r.guard(quickPolicy(), sandbox.ReplicaOptions{Server: proxy.url}))
			_, err := r.WaitForLeader(t.Context())
			r.must(err)
			r.replica(sandbox.ReplicaOptions{})

			r.must(r.DeleteInstance(t.Context(), m.Name))
			sandbox.Eventually(t, "the leader's death", func() error {
				if !doomed.Load().Exited() {
					return errors.New("it has not tried to delete the Machine")
				}
				return nil
			})
			if repairs := r.repairs(m.Name); len(repairs) != 1 || repairs[0].Status.Outcome != v1alpha1.OutcomePending {
				t.Fatalf("the leader left %+v", repairs)
			}
			r.replaced(m)
			r.deletedOnce(m)
		})
	}
}

// unheard is a reply that goes nowhere.
type unheard struct{}

func (unheard) Header() http.Header         { return http.Header{} }
func (unheard) Write(b []byte) (int, error) { return len(b), nil }
func (unheard) WriteHeader(int)             {}
func (unheard) Flush()                      {}

func TestStaleCaches(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{APIAudit: true, NoNodeCleanup: true})
	gone, back := r.pool(sandbox.Pool{Name: "gone"})[0], r.pool(sandbox.Pool{Name: "back"})[0]
	policy := quickPolicy()
	policy.Repair.Mode = v1alpha1.RepairObserve
	proxy := newAPIProxy(r, nil)
	replica := r.guard(policy, sandbox.ReplicaOptions{Server: proxy.url})
	r.lose(gone.Name)
	r.Misreport(back.Name, true)
	r.must(r.StopKubelet(back.Name))
	r.held(gone.Name, decide.ObserveMode)
	r.held(back.Name, decide.ObserveMode)

	// The watches deliver the change of mode and then nothing more, so both Machines go on looking lost.
	policy.Repair.Mode, policy.Repair.Delay = v1alpha1.RepairAct, "1h"
	r.must(r.SetPolicy(t.Context(), policy))
	lostFor := time.Since(r.machine(gone.Name).Status.LastUpdated.Time)
	policy.Repair.Delay = v1alpha1.Duration((lostFor + 10*time.Second).Round(time.Second).String())
	r.must(r.SetPolicy(t.Context(), policy))
	sandbox.Eventually(t, "the new policy to arrive", func() error {
		stored, err := r.Policy(t.Context())
		if err == nil && (stored.Status.RepairMode != v1alpha1.RepairAct || stored.Status.HoldCount > 0) {
			return errors.New("the status is still that of Observe mode")
		}
		return err
	})
	proxy.frozen.Store(true)
	r.must(r.StartKubelet(back.Name))
	r.must(r.WaitForNode(t.Context(), back.Name, corev1.ConditionTrue))

	sandbox.Eventually(t, "the stall to show", func() error {
		r.leftAlone(0, back.Name)
		metrics, err := replica.Metrics(t.Context())
		if err == nil && metrics.Sum("machineguard_watch_stalled", "kind=Node") != 1 {
			return errors.New("the metric is 0")
		}
		return err
	})
	proxy.frozen.Store(false)
	r.replaced(gone)
	r.leftAlone(settleTime, back.Name)
	r.deletedOnce(gone)
}

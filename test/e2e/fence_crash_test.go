package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

// saboteur stands before both the API server and the cloud. It kills machineguard as soon as one of its writes has
// moved a fence on, before the reply. So each process gets one step done, and the next finds the gap after that step.
type saboteur struct {
	rig    releaseRig
	tenant tenant

	// mu lets one write through at a time.
	mu      sync.Mutex
	replica *sandbox.Replica
	// seen has each fact that has been true after a write.
	seen map[string]bool
	// kills has the facts that were new at each kill.
	kills []string
}

// The kill at the start loses its answer, so this step has no request to remember.
const booting = "Fence Executed Booting"

func TestAFenceSurvivesAKillAfterEveryStep(t *testing.T) {
	r := newReleaseRig(t, sandbox.OpenStack)
	// This pod tolerates the taint, or Kubernetes would finish what a crash interrupts.
	w := r.tenant(sandbox.Workload{Name: "crashes", ToleratesEverything: true})
	s := &saboteur{rig: r, tenant: w, seen: map[string]bool{}}
	r.cloud.Intercept(w.instance, s.interceptSwitch)
	opts := sandbox.ReplicaOptions{Args: slices.Concat(alone.Args, r.cloud.Args), Server: newAPIProxy(r.repairRig, s.interceptAPI).url}
	s.target(r.guard(fencePolicy(), opts))
	opts.NoWait = true

	r.must(r.Hang(w.machine.Name, true))
	// Or the Node could return while no process runs, and the next would pass over the step Booting.
	r.must(r.Partition(w.machine.Name, true))
	for !s.runsAfter("Fence Executed Back") {
		sandbox.Eventually(t, "the next step", s.hasKilled)
		// The harder case is a switch that has landed unnoted, as it looks like someone else's. So there is no step
		// SwitchingOff here: the test on AWS has the kill at that one.
		sandbox.Eventually(t, "the switch to land", func() error {
			if underWay := r.instance(w).UnderWay(); underWay != "" {
				return fmt.Errorf("a %s is under way", underWay)
			}
			return nil
		})
		if s.hasSeen(booting) {
			r.must(r.Partition(w.machine.Name, false))
		}
		s.restart(opts)
	}

	r.released(w)
	r.broughtBack(w)
	if switches := r.cloud.Switches(w.instance); switches != (cloudapi.Switches{Stops: 1, Starts: 1}) {
		t.Errorf("the cloud had the requests %+v", switches)
	}
	t.Logf("it was killed after each of:\n%s", strings.Join(s.kills, "\n"))
	for _, step := range []string{
		"Fence Pending", "Fence Pending requested", "stop taken", "Fence Executed Off",
		"ReleaseWorkload Pending", "tainted", "pod deleted", "ReleaseWorkload Executed",
		"Fence Executed SwitchingOn requested", "start taken", booting, "untainted", "Fence Executed Back",
	} {
		if !slices.ContainsFunc(s.kills, func(kill string) bool { return slices.Contains(strings.Split(kill, ", "), step) }) {
			t.Errorf("it was not killed after %q", step)
		}
	}
}

func (s *saboteur) target(replica *sandbox.Replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replica = replica
}

// restart holds the lock, or the new process could write before it is the target.
func (s *saboteur) restart(opts sandbox.ReplicaOptions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replica = s.rig.replica(opts)
}

// runsAfter says whether a process has been started since the kill at a fact.
func (s *saboteur) runsAfter(fact string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen[fact] && !s.replica.Exited()
}

func (s *saboteur) hasSeen(fact string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen[fact]
}

func (s *saboteur) hasKilled() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.replica.Exited() {
		return fmt.Errorf("the steps so far are %q", s.kills)
	}
	return nil
}

func (s *saboteur) interceptSwitch(ctx context.Context, _ sandbox.Switch, take func()) {
	s.write(ctx, take)
}

func (s *saboteur) interceptAPI(w http.ResponseWriter, req *http.Request, forward http.Handler) {
	if req.Method == http.MethodGet {
		forward.ServeHTTP(w, req)
		return
	}
	reply := httptest.NewRecorder()
	s.write(req.Context(), func() { forward.ServeHTTP(reply, req) })
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // Its reader may have been killed.
}

func (s *saboteur) write(ctx context.Context, do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil || s.replica != nil && s.replica.Exited() {
		return
	}
	do()
	if s.replica == nil {
		return
	}
	facts, err := s.facts(s.rig.t.Context())
	if err != nil && s.rig.t.Context().Err() == nil {
		s.rig.t.Errorf("reading where the fence stands: %v", err)
	}
	fresh := slices.DeleteFunc(facts, func(fact string) bool { return s.seen[fact] })
	if len(fresh) == 0 {
		return
	}
	s.replica.Kill()
	s.kills = append(s.kills, strings.Join(fresh, ", "))
	for _, fact := range fresh {
		s.seen[fact] = true
	}
}

// facts says where the fence stands, by the cluster and the cloud.
func (s *saboteur) facts(ctx context.Context) ([]string, error) {
	r, w := s.rig, s.tenant
	repairs, repairsErr := r.Repairs(ctx, w.name)
	node, nodeErr := r.Node(ctx, w.machine.Name)
	pods, podsErr := r.Pods(ctx, w.name)
	attachments, attachmentsErr := r.Attachments(ctx, w.name)
	if err := errors.Join(repairsErr, nodeErr, podsErr, attachmentsErr); err != nil {
		return nil, err
	}
	switches := r.cloud.Switches(w.instance)
	attached := func(a storagev1.VolumeAttachment) bool { return a.Name == w.attachment && a.DeletionTimestamp == nil }
	truths := map[string]bool{
		"stop taken":         switches.Stops > 0,
		"start taken":        switches.Starts > 0,
		"tainted":            outOfService(node),
		"untainted":          !outOfService(node) && s.seen["tainted"],
		"pod deleted":        !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.UID == w.pod.UID }),
		"attachment deleted": !slices.ContainsFunc(attachments, attached),
	}
	for _, repair := range repairs {
		truths[describeProgress(repair)] = true
	}
	maps.DeleteFunc(truths, func(_ string, holds bool) bool { return !holds })
	return slices.Sorted(maps.Keys(truths)), nil
}

// describeProgress is like "Fence Executed SwitchingOn requested".
func describeProgress(repair v1alpha1.Repair) string {
	words := strings.Fields(fmt.Sprintf("%s %s %s", repair.Spec.Action, repair.Status.Outcome, repair.Status.Fence.Step))
	if repair.Status.Fence.Requests > 0 {
		words = append(words, "requested")
	}
	return strings.Join(words, " ")
}

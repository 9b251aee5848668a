package history

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// podsKept is as many as a kubelet runs by default.
	podsKept = 250
	// madeWithin is how long a controller gets to make a successor, and readyWithin how long that gets once it has started.
	madeWithin  = 5 * time.Minute
	readyWithin = time.Hour
)

// Pod is what a Follower needs of one that has not finished.
type Pod struct {
	workload   assess.Workload
	name, node string
	created    time.Time
	// ready is zero unless it is.
	ready time.Time

	strands, oneAtATime, keepsName, terminating, started bool
}

// AppendPods leaves out those that have finished.
func AppendPods(pods []Pod, page []corev1.Pod) []Pod {
	for i := range page {
		if phase := page[i].Status.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			pods = append(pods, newPod(&page[i]))
		}
	}
	return pods
}

func newPod(in *corev1.Pod) Pod {
	p := Pod{
		workload: assess.WorkloadOf(in), name: in.Name, node: in.Spec.NodeName, created: in.CreationTimestamp.Time,
		strands: assess.Stranded(in), oneAtATime: assess.OneAtATime(in), keepsName: assess.KeepsName(in),
		terminating: in.DeletionTimestamp != nil, started: in.Status.Phase == corev1.PodRunning,
	}
	for _, c := range in.Status.InitContainerStatuses {
		p.started = p.started || c.State.Running != nil
	}
	for _, c := range in.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			p.ready = when.Latest(c.LastTransitionTime.Time, p.created)
		}
	}
	return p
}

// strandedPod is one that a silent Node had.
type strandedPod struct {
	v1alpha1.EntryWorkload
	// inTheWay is true if, when its Node was last read, it was there and no successor could be made.
	inTheWay bool
	// seenDown is the last read that found no Ready successor.
	seenDown time.Time
	// started is since when a successor has run, and alone since when the workload has had no pod that could become one.
	started, alone time.Time
}

func workloadOf(w v1alpha1.EntryWorkload) assess.Workload {
	return assess.Workload{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}
}

// blocks reports whether reading the Node's own pods is enough to follow a pod.
func (s *silence) blocks(p *strandedPod) bool {
	return stillDown(p.EntryWorkload) && p.inTheWay && !s.ended()
}

func (s *silence) awaitsSuccessor(p *strandedPod) bool {
	return s.confirmed && stillDown(p.EntryWorkload) && !s.blocks(p)
}

func (s *silence) addPod(w v1alpha1.EntryWorkload) {
	known := slices.ContainsFunc(s.pods, func(p *strandedPod) bool { return p.Namespace == w.Namespace && p.Pod == w.Pod })
	if !known && len(s.pods) < podsKept {
		s.pods, s.changed = append(s.pods, &strandedPod{EntryWorkload: w}), true
	}
}

// SeePods takes the result of a read.
func (w *Follower) SeePods(f *fleet.Fleet, read Read, pods []Pod, now time.Time) {
	if read.Namespace != "" {
		w.seeNamespace(f, read.Namespace, pods, now)
	} else if s := w.silent[read.Node]; s != nil {
		s.seeOwnPods(pods)
	}
}

func (s *silence) seeOwnPods(pods []Pod) {
	inTheWay := map[string]bool{}
	for _, p := range pods {
		if w := p.workload; p.strands {
			s.addPod(v1alpha1.EntryWorkload{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name, Pod: p.name})
			inTheWay[w.Namespace+"/"+p.name] = p.oneAtATime || !p.terminating
		}
	}
	for _, p := range s.pods {
		p.inTheWay = inTheWay[p.Namespace+"/"+p.Pod]
	}
	s.podsKnown = s.confirmed
}

func (w *Follower) seeNamespace(f *fleet.Fleet, namespace string, pods []Pod, now time.Time) {
	byWorkload := map[assess.Workload][]Pod{}
	for _, p := range pods {
		// A pod goes on saying what it last did while its Node is silent.
		if n := f.Nodes.Get(p.node); n == nil || n.Unreachable() || w.silent[p.node] != nil || p.terminating {
			p.ready, p.started = time.Time{}, false
		} else if !p.ready.IsZero() {
			p.ready = when.Latest(p.ready, n.Ready().Since)
		}
		byWorkload[p.workload] = append(byWorkload[p.workload], p)
	}
	for _, s := range w.silences {
		for _, p := range s.pods {
			if p.Namespace == namespace && s.awaitsSuccessor(p) {
				w.seekSuccessor(s, p, byWorkload[workloadOf(p.EntryWorkload)], now)
			}
		}
	}
}

// seekSuccessor takes all the pods of a stranded pod's workload.
func (w *Follower) seekSuccessor(s *silence, p *strandedPod, pods []Pod, now time.Time) {
	var first Pod
	var started, pending bool
	for _, other := range pods {
		// Another pod counts too: a StatefulSet makes none while the one before it is not Ready.
		pending = pending || other.ready.IsZero()
		isNew := !other.keepsName && !other.created.Before(s.spec.Began.Time)
		if other.name != p.Pod && (!isNew || !other.oneAtATime && w.taken[p.Namespace+"/"+other.name]) {
			continue
		}
		started = started || other.started
		if !other.ready.IsZero() && (first.ready.IsZero() || other.ready.Before(first.ready)) {
			first = other
		}
	}
	p.started, p.alone = sinceWhen(started, p.started, now), sinceWhen(!pending, p.alone, now)
	switch {
	case !first.ready.IsZero():
		if first.node == s.node && s.ended() {
			first.ready = when.Latest(first.ready, s.spec.Ended.Time)
		}
		p.Successor, p.Node = first.name, first.node
		if !first.oneAtATime {
			w.taken[p.Namespace+"/"+first.name] = true
		}
		// The kubelet's clock is believed only between our last two reads.
		s.endWait(p, v1alpha1.WorkloadRunning, when.Earliest(when.Latest(first.ready, p.seenDown), now))
	case started && now.Sub(p.started) >= readyWithin:
		s.endWait(p, v1alpha1.WorkloadNotReady, now)
	case !pending && now.Sub(p.alone) >= madeWithin:
		s.endWait(p, v1alpha1.WorkloadNoSuccessor, p.alone)
	}
	p.seenDown = now
}

// sinceWhen keeps the time since which something has been true without a break.
func sinceWhen(is bool, since, now time.Time) time.Time {
	if !is {
		return time.Time{}
	}
	return when.Earliest(since, now)
}

func (s *silence) endWait(p *strandedPod, result v1alpha1.WorkloadResult, at time.Time) {
	p.Result, p.Ended, s.changed = result, new(stamp(when.Latest(at, s.spec.Began.Time))), true
}

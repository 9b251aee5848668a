package controller

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/decide"
)

// file is what a reconciler remembers of one object in trouble. Nothing in it is needed for safety.
type file struct {
	uid     types.UID
	memory  decide.Memory
	inquiry inquiry
	// blockersDue is when the pods in a drain's way are next listed.
	blockersDue time.Time
	// upgradeDue is when the upgrade state is next read.
	upgradeDue time.Time
	reads      retry
	writes     retry
}

// retry spaces out attempts that fail. The queue's own backoff cannot, because every sweep overrides it.
type retry struct {
	failures int
	at       time.Time
	err      error
}

func (r *retry) note(err error, now time.Time) {
	if err == nil {
		*r = retry{}
		return
	}
	*r = retry{r.failures + 1, now.Add(decide.Doubled(250*time.Millisecond, r.failures, time.Minute)), err}
}

// files holds them by name. The queue gives each name to one worker at a time, so only the map needs a lock.
type files struct {
	mu     sync.Mutex
	byName map[string]*file
}

func (f *files) open(name string, uid types.UID) *file {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byName == nil {
		f.byName = map[string]*file{}
	}
	if known := f.byName[name]; known == nil || known.uid != uid {
		f.byName[name] = &file{uid: uid}
	}
	return f.byName[name]
}

func (f *files) close(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.byName, name)
}

func (f *files) names() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.byName))
}

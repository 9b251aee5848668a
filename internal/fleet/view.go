package fleet

import "sync"

// View guards a Fleet that watches keep current.
type View struct {
	mu             sync.RWMutex
	fleet          *Fleet
	synced, admits chan struct{}
	subscribers    []chan struct{}
}

// NewView guards a Fleet that is already filled.
func NewView(f *Fleet) *View {
	v := NewEmptyView()
	v.fleet = f
	v.SetListed(true)
	return v
}

// NewEmptyView guards a Fleet that has yet to be listed.
func NewEmptyView() *View {
	return &View{fleet: New(), synced: make(chan struct{}), admits: make(chan struct{})}
}

// Read calls read with the Fleet held still. Facts may be kept afterwards; the Fleet may not.
func (v *View) Read(read func(*Fleet)) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	read(v.fleet)
}

// Write calls write with the Fleet to itself, and wakes the subscribers if a fact changed.
func (v *View) Write(write func(*Fleet)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before := v.fleet.changes
	write(v.fleet)
	if v.fleet.changes == before {
		return
	}
	for _, s := range v.subscribers {
		select {
		case s <- struct{}{}:
		default:
		}
	}
}

// Changes returns a channel that is ready at once, and again after any change. Bursts are merged.
func (v *View) Changes() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := make(chan struct{}, 1)
	s <- struct{}{}
	v.subscribers = append(v.subscribers, s)
	return s
}

// Synced is closed once every kind has been listed.
func (v *View) Synced() <-chan struct{} { return v.synced }

// CanAdmit is closed once all that admission reads has been listed. That leaves out the Repairs, and the State unless
// it has to stand in for the GuardPolicy.
func (v *View) CanAdmit() <-chan struct{} { return v.admits }

// SetListed says that enough has been listed for admission, and whether all has. Call it from within a Write.
func (v *View) SetListed(all bool) {
	closeOnce(v.admits)
	if all {
		closeOnce(v.synced)
	}
}

func closeOnce(c chan struct{}) {
	select {
	case <-c:
	default:
		close(c)
	}
}

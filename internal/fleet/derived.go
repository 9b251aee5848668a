package fleet

import "sync"

// Derived is a value that is worked out from the facts of some kinds, and kept until one of those facts changes.
type Derived[T any] struct {
	derive func(*Fleet) T
	kinds  []string
}

// memo is a Derived's value in one Fleet.
type memo[T any] struct {
	mu       sync.Mutex
	revision uint64
	value    T
}

// Derive takes a function, and all the kinds that it reads.
func Derive[T any](derive func(*Fleet) T, kinds ...string) *Derived[T] {
	return &Derived[T]{derive, kinds}
}

// Of returns the value, which is shared. Any number of readers may call it at once.
func (d *Derived[T]) Of(f *Fleet) T {
	kept, known := f.memos.Load(d)
	if !known {
		kept, _ = f.memos.LoadOrStore(d, &memo[T]{})
	}
	revision := uint64(1)
	for _, kind := range d.kinds {
		revision += f.revisions[kind]
	}
	m := kept.(*memo[T])
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.revision != revision {
		m.revision, m.value = revision, d.derive(f)
	}
	return m.value
}

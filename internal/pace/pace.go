// Package pace spaces out the writes of records that can change much faster than they need to be stored. It makes no
// call and reads no clock.
package pace

import (
	"cmp"
	"maps"
	"sync"
	"time"
)

// The wait between two writes of one record doubles from FirstWait to LongestWait, and starts anew after a quiet spell.
const (
	FirstWait   = time.Second
	LongestWait = 5 * time.Minute
)

// Writer knows which records are owed, and when each may be written. Its zero value has no bound. It is safe for concurrent use.
type Writer[T any] struct {
	// Merge adds a change to what is owed already. It is nil for records that are changed in place.
	Merge func(into, more T)
	// Limit bounds the records that are owed.
	Limit int

	mu    sync.Mutex
	slots map[string]*slot[T]
	// owings counts the records that have become owed, so that they are written in that order.
	owings int
}

type slot[T any] struct {
	record T
	// turn is 0 while nothing is owed.
	turn int
	due  time.Time
	wait time.Duration
}

func (w *Writer[T]) slot(name string) *slot[T] {
	if w.slots == nil {
		w.slots = map[string]*slot[T]{}
	}
	if w.slots[name] == nil {
		w.slots[name] = &slot[T]{wait: FirstWait}
	}
	return w.slots[name]
}

// Owe notes a change, or a write that failed. It returns false if too many other records are owed.
func (w *Writer[T]) Owe(name string, record T) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	full := func() bool { return w.Limit > 0 && len(w.slots) >= w.Limit && w.slots[name] == nil }
	if full() {
		maps.DeleteFunc(w.slots, func(_ string, s *slot[T]) bool { return s.turn == 0 })
	}
	if full() {
		return false
	}
	switch s := w.slot(name); {
	case s.turn == 0:
		w.owings++
		s.record, s.turn = record, w.owings
	case w.Merge != nil:
		w.Merge(s.record, record)
	}
	return true
}

// Schedule moves a record's next write, to sooner or later.
func (w *Writer[T]) Schedule(name string, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.slot(name).due = at
}

// Drop forgets a record.
func (w *Writer[T]) Drop(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.slots, name)
}

// Take returns the record that has waited longest, which the caller is to write. If none is due, it says when one will be.
func (w *Writer[T]) Take(now time.Time) (record T, next time.Time, due bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var first *slot[T]
	for name, s := range w.slots {
		switch {
		case s.turn == 0 && now.Sub(s.due) > LongestWait:
			delete(w.slots, name)
		case s.turn != 0 && (first == nil || cmp.Or(s.due.Compare(first.due), cmp.Compare(s.turn, first.turn)) < 0):
			first = s
		}
	}
	switch {
	case first == nil:
		return record, time.Time{}, false
	case now.Before(first.due):
		return record, first.due, false
	}
	record = first.record
	*first = slot[T]{due: now.Add(first.wait), wait: min(2*first.wait, LongestWait)}
	return record, now, true
}

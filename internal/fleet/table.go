package fleet

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Meta identifies one version of one object.
type Meta struct {
	Name            string
	UID             types.UID
	ResourceVersion string
}

// The kinds that verdicts, Events and findings are about.
const (
	KindMachine     = "Machine"
	KindMachineSet  = "MachineSet"
	KindNode        = "Node"
	KindHealthCheck = "MachineHealthCheck"
	KindNodeCheck   = "NodeHealthCheck"
	KindRepair      = "Repair"
	KindPolicy      = "GuardPolicy"
	KindState       = "ConfigMap"
	KindLease       = "Lease"
)

// Ref is an object's Meta with its kind.
type Ref struct {
	Kind string
	Meta
}

// MetaOf extracts it.
func MetaOf(o metav1.Object) Meta { return Meta{o.GetName(), o.GetUID(), o.GetResourceVersion()} }

func (m *Meta) meta() *Meta { return m }

// Fact is a pointer to a struct that embeds Meta.
type Fact interface {
	comparable
	meta() *Meta
}

// Table holds the facts of one kind, by name.
type Table[T Fact] struct {
	rows map[string]T
	// unreadable holds the objects that have no row because they cannot be decoded.
	unreadable map[string]Unreadable
	fleet      *Fleet
	kind       string
	// followers are told of each change, with nil for the side on which the object does not exist.
	followers []func(old, current T)
	// inDoubt is true while rows are removed for another reason than a deletion that a watch saw.
	inDoubt bool
}

func (t *Table[T]) join(f *Fleet, kind string, followers ...func(old, current T)) {
	*t = Table[T]{rows: map[string]T{}, unreadable: map[string]Unreadable{}, fleet: f, kind: kind, followers: followers}
}

func (t *Table[T]) changed(old, current T) {
	t.fleet.changed(t.kind)
	for _, follow := range t.followers {
		follow(old, current)
	}
}

// Get returns the named fact, or nil.
func (t *Table[T]) Get(name string) T { return t.rows[name] }

func (t *Table[T]) uid(name string) types.UID {
	if row, known := t.rows[name]; known {
		return row.meta().UID
	}
	return ""
}

// Len counts the facts.
func (t *Table[T]) Len() int { return len(t.rows) }

// All returns the facts in no order.
func (t *Table[T]) All() iter.Seq[T] { return maps.Values(t.rows) }

// Sorted returns the facts by name.
func (t *Table[T]) Sorted() []T { return byName(slices.Collect(t.All())) }

// Unreadable says why the named object cannot be decoded, or returns "".
func (t *Table[T]) Unreadable(name string) string { return t.unreadable[name].Why }

// Put stores a fact unless a later version is known, so that a slow watch cannot undo a write of our own.
func (t *Table[T]) Put(row T) {
	if old, known := t.rows[row.meta().Name]; !known || !later(old.meta().ResourceVersion, row.meta().ResourceVersion) {
		t.store(row)
	}
}

func (t *Table[T]) store(row T) {
	name := row.meta().Name
	t.clearUnreadable(name)
	old, known := t.rows[name]
	t.rows[name] = row
	if !known || !sameFacts(old, row) {
		t.changed(old, row)
	}
}

// PutUnreadable drops what was known of an object, and notes why.
func (t *Table[T]) PutUnreadable(u Unreadable) {
	defer func(was bool) { t.inDoubt = was }(t.inDoubt)
	t.inDoubt = true
	t.Delete(u.Name, "")
	t.unreadable[u.Name] = u
	t.fleet.changed(t.kind)
}

func (t *Table[T]) clearUnreadable(name string) {
	if _, was := t.unreadable[name]; was {
		delete(t.unreadable, name)
		t.fleet.changed(t.kind)
	}
}

// Delete removes a fact unless it is later than the given resourceVersion, which may be empty.
func (t *Table[T]) Delete(name, asOf string) {
	t.clearUnreadable(name)
	old, known := t.rows[name]
	if !known || later(old.meta().ResourceVersion, asOf) {
		return
	}
	delete(t.rows, name)
	var none T
	t.changed(old, none)
}

// Listing is all the objects of a kind.
type Listing[T Fact] struct {
	Rows       []T
	Unreadable []Unreadable
	// Version is the list's resourceVersion.
	Version string
}

// Snapshot is a Table's rows at one moment.
type Snapshot[T Fact] map[string]T

// Snapshot is to be taken before a list begins, for Replace.
func (t *Table[T]) Snapshot() Snapshot[T] { return maps.Clone(t.rows) }

// Replace makes the table match a list. The list overrules every row that was there before it began, even a row with a
// later resourceVersion, because those go backwards when etcd is restored. It undoes no write that was made meanwhile.
func (t *Table[T]) Replace(listing Listing[T], before Snapshot[T]) {
	t.inDoubt = true
	defer func() { t.inDoubt = false }()
	listed := make(map[string]bool, len(listing.Rows))
	for _, row := range listing.Rows {
		name := row.meta().Name
		listed[name] = true
		if t.rows[name] == before[name] {
			t.store(row)
		} else {
			t.Put(row)
		}
	}
	for name, row := range t.rows {
		if !listed[name] && (row == before[name] || !later(row.meta().ResourceVersion, listing.Version)) {
			t.Delete(name, "")
		}
	}
	for name := range t.unreadable {
		t.clearUnreadable(name)
	}
	for _, u := range listing.Unreadable {
		t.PutUnreadable(u)
	}
}

// sameFacts ignores the resourceVersion, so that a heartbeat wakes nobody.
func sameFacts[T Fact](a, b T) bool {
	clone := reflect.New(reflect.TypeOf(b).Elem())
	clone.Elem().Set(reflect.ValueOf(b).Elem())
	c := clone.Interface().(T)
	c.meta().ResourceVersion = a.meta().ResourceVersion
	return reflect.DeepEqual(a, c)
}

func later(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

func byName[T Fact](rows []T) []T {
	slices.SortFunc(rows, func(a, b T) int { return cmp.Compare(a.meta().Name, b.meta().Name) })
	return rows
}

// index finds the names in a Table by another key. The empty key finds nothing.
type index[T Fact] struct {
	key   func(T) string
	names map[string][]string
}

func indexBy[T Fact](key func(T) string) index[T] { return index[T]{key, map[string][]string{}} }

func (x *index[T]) move(old, current T) {
	var none T
	var from, to string
	if old != none {
		from = x.key(old)
	}
	if current != none {
		to = x.key(current)
	}
	if from != to && from != "" {
		x.names[from] = slices.DeleteFunc(x.names[from], func(name string) bool { return name == old.meta().Name })
		if len(x.names[from]) == 0 {
			delete(x.names, from)
		}
	}
	if from != to && to != "" {
		x.names[to] = append(x.names[to], current.meta().Name)
	}
}

func (x *index[T]) find(key string, t *Table[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, name := range x.names[key] {
			if !yield(t.rows[name]) {
				return
			}
		}
	}
}

// Package dump reads a must-gather, an Insights archive or the output of `oc get -o yaml`, and serves it as an API server would.
package dump

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// ErrAbsent is the answer about a kind of which the files hold nothing. The cluster may have had some.
var ErrAbsent = &apierrors.StatusError{ErrStatus: metav1.Status{Message: "not in the files"}}

// Dump is a client.Reader of objects from files. It may be shared.
type Dump struct {
	// Taken is the latest time in the files. A file's own time is lost when it is copied.
	Taken time.Time

	scheme *runtime.Scheme
	// stamps is what a must-gather's timestamp files say.
	stamps Window

	mu sync.Mutex
	// waiting holds the files that are not parsed yet, none of which has a kind that is loaded.
	waiting []*source
	loaded  map[string]bool
	objects map[schema.GroupKind]map[string]*object
	latest  map[string]time.Time
	unread  []Unread
}

// Unread is a file of a folder that could not be read, or not all of it.
type Unread struct {
	Path string
	// Kinds are those that it may hold. Without any, it may hold anything.
	Kinds []string
	Err   error
}

// MayHold is false if the file's place says that it is of one object with another name.
func (u Unread) MayHold(name string) bool {
	folder, file := filepath.Base(filepath.Dir(u.Path)), filepath.Base(u.Path)
	archived := strings.Contains(u.Path, "cluster-scoped-resources") || strings.Contains(u.Path, "machine.openshift.io")
	return !archived || folder != "nodes" && folder != "machines" || file == name+".yaml"
}

// Skipped returns every Unread file that has been met. Asking for a further kind may add to them.
func (d *Dump) Skipped() []Unread {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.unread)
}

// Unread returns the files that may hold more of a kind. While there is one, no object of the kind is known to be absent.
func (d *Dump) Unread(kind string) []Unread {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.unreadOf(kind)
}

func (d *Dump) unreadOf(kind string) []Unread {
	d.load(kind)
	return slices.DeleteFunc(slices.Clone(d.unread), func(u Unread) bool { return u.Kinds != nil && !slices.Contains(u.Kinds, kind) })
}

// Now implements clock.PassiveClock, for a clock that stopped when the files were taken.
func (d *Dump) Now() time.Time { return d.Taken }

// Since implements clock.PassiveClock.
func (d *Dump) Since(t time.Time) time.Duration { return d.Taken.Sub(t) }

// missing returns the error for something that was not found: absent, unless a file that may hold it was not read.
func (d *Dump) missing(kind string, absent error) error {
	if unread := d.unreadOf(kind); len(unread) > 0 {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Message: "may be in " + unread[0].Path + ", which was skipped"}}
	}
	return absent
}

// Get implements client.Reader.
func (d *Dump) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind, err := apiutil.GVKForObject(into, d.scheme)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.load(kind.Kind)
	o := d.objects[kind.GroupKind()][key.Namespace+"/"+key.Name]
	if o == nil {
		return d.missing(kind.Kind, apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name))
	}
	return kjson.Unmarshal(o.json, into)
}

// List implements client.Reader. It returns one page.
func (d *Dump) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	listKind, err := apiutil.GVKForObject(into, d.scheme)
	if err != nil {
		return err
	}
	kind := schema.GroupKind{Group: listKind.Group, Kind: strings.TrimSuffix(listKind.Kind, "List")}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.load(kind.Kind)
	objects := d.objects[kind]
	if objects == nil {
		return d.missing(kind.Kind, ErrAbsent)
	}
	scope := (&client.ListOptions{FieldSelector: fields.Everything(), LabelSelector: labels.Everything()}).ApplyOptions(options)
	for _, required := range scope.FieldSelector.Requirements() {
		if !slices.Contains(selectable, required.Field) {
			return fmt.Errorf("files cannot be selected by %s", required.Field)
		}
	}
	list := struct {
		metav1.TypeMeta
		Items []json.RawMessage `json:"items"`
	}{TypeMeta: metav1.TypeMeta{APIVersion: listKind.GroupVersion().String(), Kind: listKind.Kind}}
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		o := objects[key]
		inNamespace := scope.Namespace == "" || scope.Namespace == o.fields[fieldNamespace]
		if inNamespace && scope.FieldSelector.Matches(o.fields) && scope.LabelSelector.Matches(o.labels) {
			list.Items = append(list.Items, o.json)
		}
	}
	encoded, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(encoded, into)
}

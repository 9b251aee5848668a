package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/pace"
)

// api counts writes, and lets a test fail or overtake the next one.
type api struct {
	client.Client
	writes int
	next   func() error
}

func newAPI(t *testing.T) *api {
	t.Helper()
	scheme := runtime.NewScheme()
	must(t, v1alpha1.AddToScheme(scheme))
	return &api{Client: fake.NewClientBuilder().WithScheme(scheme).Build()}
}

func (a *api) write(do func() error) error {
	a.writes++
	if before := a.next; before != nil {
		a.next = nil
		if err := before(); err != nil {
			return err
		}
	}
	return do()
}

func (a *api) Create(ctx context.Context, o client.Object, opts ...client.CreateOption) error {
	return a.write(func() error { return a.Client.Create(ctx, o, opts...) })
}

func (a *api) Update(ctx context.Context, o client.Object, opts ...client.UpdateOption) error {
	return a.write(func() error { return a.Client.Update(ctx, o, opts...) })
}

func (a *api) Delete(ctx context.Context, o client.Object, opts ...client.DeleteOption) error {
	return a.write(func() error { return a.Client.Delete(ctx, o, opts...) })
}

func (a *api) stored(t *testing.T) []v1alpha1.Rejection {
	t.Helper()
	var list v1alpha1.RejectionList
	must(t, a.List(t.Context(), &list))
	return list.Items
}

func (a *api) replica() *counter[*v1alpha1.Rejection] {
	return newRejections(a, "machines", logr.Discard())
}

func TestARetryEverySecondForADay(t *testing.T) {
	const day = 24 * 60 * 60
	a := newAPI(t)
	r, now := a.replica(), noon
	for range day {
		now = now.Add(time.Second)
		r.add(denial("gitops", now))
		r.flush(t.Context(), now, writesPerTick)
	}
	r.flush(t.Context(), now.Add(pace.LongestWait), writesPerTick)
	got := a.stored(t)
	if len(got) != 1 || got[0].Status.Count != day || !got[0].Status.LastSeen.Time.Equal(now) || !got[0].Status.FirstSeen.Time.Equal(noon.Add(time.Second)) {
		t.Errorf("got %+v", got)
	}
	if a.writes > 300 {
		t.Errorf("%d writes", a.writes)
	}
}

func TestTwoReplicasAddUp(t *testing.T) {
	a := newAPI(t)
	first, second := a.replica(), a.replica()
	// They race to create it, and then to update it.
	for round := range 2 {
		now := noon.Add(time.Duration(round) * time.Minute)
		first.add(denial("a", now))
		second.add(denial("a", now))
		a.next = func() error { second.flush(t.Context(), now, 1); return nil }
		first.flush(t.Context(), now, 1)
	}
	if got := a.stored(t); len(got) != 1 || got[0].Status.Count != 4 {
		t.Errorf("got %+v", got)
	}
}

func TestAFailedWriteKeepsItsCount(t *testing.T) {
	a, before := newAPI(t), testutil.ToFloat64(rejectionFailures)
	r := a.replica()
	r.add(denial("a", noon))
	a.next = func() error { return errors.New("etcd is away") }
	r.flush(t.Context(), noon, 1)
	r.add(denial("a", noon))
	r.flush(t.Context(), noon.Add(pace.FirstWait), 1)
	if got := a.stored(t); len(got) != 1 || got[0].Status.Count != 2 || testutil.ToFloat64(rejectionFailures)-before != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAFloodIsBounded(t *testing.T) {
	a, before := newAPI(t), testutil.ToFloat64(rejectionFailures)
	r := a.replica()
	for i := range maxOwed + 7 {
		r.add(denial(fmt.Sprint("n", i), noon))
	}
	r.flush(t.Context(), noon, writesPerTick)
	if dropped := testutil.ToFloat64(rejectionFailures) - before; dropped != 7 || a.writes != writesPerTick {
		t.Errorf("%v dropped, %d writes", dropped, a.writes)
	}
}

func TestWhatCountsAsARepeat(t *testing.T) {
	name := func(change func(*Record)) string {
		r := denial("a", noon)
		change(r)
		got := newRejection(r, "machines").Name
		if problems := validation.IsDNS1123Subdomain(got); len(problems) > 0 {
			t.Errorf("%q: %v", got, problems)
		}
		return got
	}
	generated := func(n string) func(*Record) {
		return func(r *Record) { r.Object.Name, r.Object.GenerateName = n, "gen-" }
	}
	if name(generated("gen-abcde")) != name(generated("gen-fghij")) {
		t.Error("a generated name makes a Rejection each time")
	}
	seen := map[string]bool{}
	for i, change := range []func(*Record){
		func(*Record) {},
		func(r *Record) { r.User = "bob" },
		func(r *Record) { r.Spec = []byte(`{}`) },
		func(r *Record) { r.Object.Name = "" },
		func(r *Record) { r.Object.Name = strings.Repeat("a.", 126) + "a" },
	} {
		if seen[name(change)] = true; len(seen) != i+1 {
			t.Errorf("case %d shares a Rejection with an earlier one", i)
		}
	}
}

func TestPruning(t *testing.T) {
	a := newAPI(t)
	store := func(name string, age time.Duration) {
		must(t, a.Client.Create(t.Context(), newRejection(denial(name, noon.Add(-age)), "machines")))
	}
	store("kept", keepFor-time.Hour)
	must(t, a.replica().prune(t.Context(), noon))
	if a.writes != 0 {
		t.Errorf("%d writes with nothing to prune", a.writes)
	}
	store("stale", keepFor+time.Hour)
	must(t, a.replica().prune(t.Context(), noon))
	if got := a.stored(t); len(got) != 1 || got[0].Spec.Name != "kept" {
		t.Errorf("by age: got %+v", got)
	}
	for i := range keepMost {
		store(fmt.Sprint("n", i), time.Minute)
	}
	must(t, a.replica().prune(t.Context(), noon))
	if got := a.stored(t); len(got) != keepMost || got[0].Spec.Name == "kept" {
		t.Errorf("by count: %d are left, the first being %s", len(got), got[0].Name)
	}
}

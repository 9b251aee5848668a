package history

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// The reasons of the policy's entries.
const (
	policyFound    = "Found"
	policyChanged  = "Changed"
	policyDeleted  = "Deleted"
	policyReplaced = "Replaced"
)

const (
	uidPath     = "metadata.uid"
	valueBytes  = 512
	changesKept = 30
	// After floodAfter changes in rejoinWithin, as when two tools fight over the policy, the rest share one entry.
	floodAfter = 10
)

// SeePolicy notes how the GuardPolicy, which may be nil, differs from the last that was recorded.
// unwatched says that it may have changed long ago.
func (r *Recorder) SeePolicy(p *v1alpha1.GuardPolicy, unwatched bool, now time.Time) {
	all, last := r.entries[v1alpha1.EntryPolicy], &entry{}
	if len(all) > 0 {
		last = all[len(all)-1]
	}
	before, reason := last.spec.Settings, policyChanged
	after := settingsOf(p, before)
	switch {
	case maps.Equal(before, after):
		return
	case p == nil:
		reason = policyDeleted
	case len(all) == 0:
		reason = policyFound
	case before[uidPath] != after[uidPath]:
		reason = policyReplaced
	}
	paths, changes := differences(before, after)
	managers, at := managersOf(p, paths)
	message := ""
	if unwatched && reason != policyFound {
		message = "found by a new leader"
	}
	if message == "" || at.IsZero() {
		at = now
	}

	e := last
	flood := len(all) >= floodAfter && now.Sub(all[len(all)-floodAfter].finished()) < rejoinWithin
	if flood || last.spec.Times > 1 && now.Sub(last.finished()) < rejoinWithin {
		e.spec.Times, e.spec.Last, e.changed = e.spec.Times+1, stamp(when.Latest(at, last.finished())), true
		managers = append(strings.Split(e.spec.User, ", "), managers...)
		changes = append(slices.DeleteFunc(e.spec.Details, func(c string) bool { return slices.Contains(changes, c) }), changes...)
		changes = changes[max(len(changes)-changesKept, 0):]
	} else if e = r.begin(key{entryType: v1alpha1.EntryPolicy, reason: reason, kind: fleet.KindPolicy},
		when.Latest(at, last.finished().Add(time.Second)), message); e == nil { // The next leader orders them by their time.
		return
	}
	e.spec.Objects, e.spec.ObjectCount = []v1alpha1.EntryObject{{Name: v1alpha1.PolicyName}}, 1
	e.spec.Settings, e.spec.Details, e.spec.User = after, firstChanges(changes), text.Clip(strings.Join(distinct(managers), ", "), 256)
}

// PolicyChanges says how two versions of the GuardPolicy differ, in the words of its entries. old is nil for a new one.
func PolicyChanges(old, current *v1alpha1.GuardPolicy) []string {
	_, changes := differences(settingsOf(old, nil), settingsOf(current, nil))
	return firstChanges(changes)
}

func firstChanges(changes []string) []string {
	if len(changes) <= changesKept {
		return changes
	}
	return append(changes[:changesKept-1], fmt.Sprintf("and %d more", len(changes)-changesKept+1))
}

// settingsOf keeps the settings of a policy that is gone, as they stay in force.
func settingsOf(p *v1alpha1.GuardPolicy, before map[string]string) map[string]string {
	if p == nil {
		settings := maps.Clone(before)
		delete(settings, uidPath)
		return settings
	}
	settings := map[string]string{uidPath: string(p.UID)}
	// Both were decoded from JSON, so they encode.
	spec, _ := json.Marshal(p.Spec)
	flatten(settings, "spec", spec)
	for _, name := range []string{v1alpha1.AnnotationHandsOff, v1alpha1.AnnotationHandsOffUntil} {
		if value, set := p.Annotations[name]; set {
			encoded, _ := json.Marshal(value)
			flatten(settings, "metadata.annotations."+name, encoded)
		}
	}
	return settings
}

// flatten stores each value under its path. One that is cut short ends in its hash, so that a change still shows.
func flatten(into map[string]string, path string, value json.RawMessage) {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &fields) == nil && len(fields) > 0:
		for name, field := range fields {
			flatten(into, path+"."+name, field)
		}
	case bytes.HasPrefix(value, []byte("[{")) && json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			flatten(into, fmt.Sprintf("%s[%d]", path, i), item)
		}
	case len(value) > valueBytes:
		into[path] = fmt.Sprintf("%s%.4x", text.Clip(string(value), valueBytes), sha256.Sum256(value))
	case path != "spec":
		into[path] = string(value)
	}
}

func differences(before, after map[string]string) (paths, changes []string) {
	for _, path := range distinct(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))) {
		if path != uidPath && before[path] != after[path] {
			paths = append(paths, path)
			changes = append(changes, fmt.Sprintf("%s: %s -> %s", path, cmp.Or(before[path], "unset"), cmp.Or(after[path], "unset")))
		}
	}
	return paths, changes
}

// managersOf names the field managers that own any of the paths, and says when the last of them wrote.
// Nobody owns a field that was removed.
func managersOf(p *v1alpha1.GuardPolicy, paths []string) (managers []string, wrote time.Time) {
	if p == nil {
		return nil, wrote
	}
	for _, m := range p.ManagedFields {
		if m.FieldsV1 == nil || m.Time == nil {
			continue
		}
		fields := map[string]string{}
		encoded, _ := m.FieldsV1.MarshalJSON() // It returns what it holds.
		flatten(fields, "", encoded)
		for field := range fields {
			owned := strings.TrimPrefix(strings.ReplaceAll(field, ".f:", "."), ".")
			// A list is owned as a whole.
			if slices.ContainsFunc(paths, func(path string) bool { return path == owned || strings.HasPrefix(path, owned+"[") }) {
				managers, wrote = append(managers, text.Plain(m.Manager)), when.Latest(wrote, m.Time.Time)
			}
		}
	}
	return managers, wrote
}

// distinct sorts names, and drops repeats and empty ones.
func distinct(names []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
}

package config

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	domain = "machineguard.io"
	// maxStrays bounds what is said about one object.
	maxStrays = 10

	kindMachine, kindMachineSet, kindNode, kindHealthCheck = "Machine", "MachineSet", "Node", "MachineHealthCheck"
	kindPolicy                                             = "GuardPolicy"

	onAny      = "a Machine, a MachineSet, a Node or the GuardPolicy"
	inTemplate = "a Machine, or under spec.template.metadata in a MachineSet"
)

// userAnnotation is one that users set, with the kinds on which it is read.
type userAnnotation struct {
	key   string
	kinds []string
	where string
}

var handsOffKinds = []string{kindMachine, kindMachineSet, kindNode, kindPolicy}

var userAnnotations = []userAnnotation{
	{v1alpha1.AnnotationHandsOff, handsOffKinds, onAny},
	{v1alpha1.AnnotationHandsOffUntil, handsOffKinds, onAny},
	{v1alpha1.AnnotationApprove, []string{kindMachine, kindNode}, "a Machine or a Node"},
	{v1alpha1.AnnotationDrainTimeout, []string{kindMachine}, inTemplate},
	{v1alpha1.AnnotationUnreachableDrainTimeout, []string{kindMachine}, inTemplate},
	{v1alpha1.AnnotationDrainTimeoutAction, []string{kindMachine}, inTemplate},
	{v1alpha1.AnnotationWaive, []string{kindHealthCheck}, "a MachineHealthCheck"},
	{v1alpha1.AnnotationWaiveReason, []string{kindHealthCheck}, "a MachineHealthCheck"},
}

// ownAnnotations are those that machineguard sets.
var ownAnnotations = []string{
	v1alpha1.AnnotationDefaulted, v1alpha1.AnnotationRecheck, v1alpha1.AnnotationMisreported,
	v1alpha1.AnnotationStormEnded, v1alpha1.AnnotationWoken,
	v1alpha1.AnnotationReleased,
}

// Stray is an annotation that was meant for machineguard and does not do what was meant: it is misspelt, or on the wrong
// kind, or its time cannot be read.
type Stray struct{ Key, Problem string }

func (s Stray) String() string { return text.Quote(s.Key) + " " + s.Problem }

// StrayAnnotations lists the first few strays on an object of this kind.
func StrayAnnotations(kind string, annotations map[string]string) []Stray {
	found := StrayKeys(kind, maps.Keys(annotations))
	if problem := ReadHandsOff(annotations).problem(); problem != "" && isRead(kind, v1alpha1.AnnotationHandsOffUntil) {
		found = append(found, Stray{v1alpha1.AnnotationHandsOffUntil, problem})
	}
	return found
}

// StrayKeys lists, by key, those that their keys alone show.
func StrayKeys(kind string, annotationKeys iter.Seq[string]) (found []Stray) {
	var keys []string
	for key := range annotationKeys {
		if MeantForUs(key) && !isRead(kind, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys[:min(len(keys), maxStrays)] {
		found = append(found, Stray{key, strayProblem(kind, key)})
	}
	return found
}

// MeantForUs reports whether an annotation's key has our domain, or one that could be a slip for it.
func MeantForUs(key string) bool {
	typed, _, _ := strings.Cut(key, "/")
	return strings.HasPrefix(typed, "machineguard") || text.Resembles(typed, domain)
}

func isRead(kind, key string) bool {
	return slices.Contains(ownAnnotations, key) ||
		slices.ContainsFunc(userAnnotations, func(a userAnnotation) bool { return a.key == key && slices.Contains(a.kinds, kind) })
}

func strayProblem(kind, key string) string {
	var readHere []string
	for _, a := range userAnnotations {
		here := slices.Contains(a.kinds, kind)
		switch resembles := text.Resembles(path.Base(key), path.Base(a.key)); {
		case key == a.key:
			return "has no effect here; set it on " + a.where
		case resembles && here:
			return "has no effect; did you mean " + a.key + "?"
		case resembles:
			return "has no effect; did you mean " + a.key + ", on " + a.where + "?"
		case here:
			readHere = append(readHere, a.key)
		}
	}
	const unknown = "is not an annotation that machineguard reads"
	if len(readHere) == 0 {
		return unknown
	}
	return unknown + "; here it reads " + strings.Join(readHere, ", ")
}

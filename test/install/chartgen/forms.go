package main

import (
	"maps"
	"reflect"
	"slices"
)

// A form is what one choice makes of an object, or of a field or a list's item in it.
type form struct {
	choice choice
	value  any
}

// forms are those of one object, field or item, for the choices that have it.
type forms []form

func (fs forms) choices() []choice {
	choices := make([]choice, len(fs))
	for i, f := range fs {
		choices[i] = f.choice
	}
	return choices
}

// byValue groups the forms that are equal.
func (fs forms) byValue() []forms {
	var equal []forms
	for _, f := range fs {
		i := slices.IndexFunc(equal, func(group forms) bool { return reflect.DeepEqual(group[0].value, f.value) })
		if i < 0 {
			equal = append(equal, forms{f})
		} else {
			equal[i] = append(equal[i], f)
		}
	}
	return equal
}

// A field is a key of a map, with the forms of its value.
type field struct {
	key   string
	forms forms
}

// fields is empty unless every form is a map with something in it. An empty one cannot be written by leaving lines out.
func (fs forms) fields() []field {
	byKey := map[string]forms{}
	for _, f := range fs {
		content, _ := f.value.(map[string]any)
		if len(content) == 0 {
			return nil
		}
		for key, value := range content {
			byKey[key] = append(byKey[key], form{f.choice, value})
		}
	}
	var fields []field
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		fields = append(fields, field{key, byKey[key]})
	}
	return fields
}

// items merges lists into one that keeps the order of each. It is empty unless every form is a list with something in it.
func (fs forms) items() []forms {
	var merged []forms
	// The only item of a list, such as a ServiceMonitor's endpoint, is the same one whatever it holds.
	single := true
	for _, f := range fs {
		list, _ := f.value.([]any)
		if len(list) == 0 {
			return nil
		}
		single = single && len(list) == 1
	}
	for _, f := range fs {
		next := 0
		for _, item := range f.value.([]any) {
			ahead := slices.IndexFunc(merged[next:], func(known forms) bool { return single || sameItem(known[0].value, item) })
			if ahead < 0 {
				merged = slices.Insert(merged, next, nil)
			} else {
				next += ahead
			}
			merged[next] = append(merged[next], form{f.choice, item})
			next++
		}
	}
	return merged
}

// sameItem goes by the name if there is one, as Kubernetes does for containers and volumes.
func sameItem(a, b any) bool {
	if content, _ := a.(map[string]any); content["name"] != nil {
		other, _ := b.(map[string]any)
		return reflect.DeepEqual(content["name"], other["name"])
	}
	return reflect.DeepEqual(a, b)
}

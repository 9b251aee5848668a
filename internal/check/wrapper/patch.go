package wrapper

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/text"
)

// Limits on a JSON patch, each of whose operations copies all that lies on its path.
const (
	maxOperations = 200
	maxSteps      = 50
)

// Patch is a JSON patch or a merge patch. It works on nodes, so that values keep their lines and may be unknown.
type Patch struct {
	// Creates is true if the patch is made into an object when there is none.
	Creates bool
	// Caveat is a warning that it may not do what it is judged to do.
	Caveat string

	body *document.Node
	// adds is true for ACM's musthave, under which a list keeps the entries that it had.
	adds bool
}

// MergePatch returns the patch that sets an object's fields.
func MergePatch(body *document.Node) *Patch { return &Patch{body: body} }

// Unseen returns an object of which no more is known than its name.
func Unseen(target *document.Node) *document.Node {
	meta := unseenMap(target).With("name", target.Get("metadata", "name")).With("namespace", target.Get("metadata", "namespace"))
	return unseenMap(target).With("apiVersion", target.Get("apiVersion")).With("kind", target.Get("kind")).With("metadata", meta)
}

func unseenMap(at *document.Node) *document.Node {
	return at.Empty(document.Map).With(Unknown, at.Saying(Unknown))
}

// Apply returns the patched object.
func (p *Patch) Apply(object *document.Node, c Context) (*document.Node, error) {
	body := c.MarkExpressions(p.body)
	switch {
	case body.Kind == document.Map:
		return p.merge(object, body), nil
	case IsUnknown(body.Text):
		return Unseen(object), nil
	case body.Kind != document.List:
		return nil, errors.New("is neither a merge patch nor a list of operations")
	case len(body.Items) > maxOperations:
		return nil, fmt.Errorf("has over %d operations", maxOperations)
	}
	for _, operation := range body.Items {
		op, path, value := operation.Word("op"), operation.Word("path"), operation.Get("value")
		steps := strings.Split(path, "/")
		switch {
		case op == "test":
			continue
		case op == "move" || op == "copy" || IsUnknown(op+path+operation.Text) || operation.Get(Unknown) != nil || len(steps) > maxSteps:
			// These are too rare to follow.
			object = Unseen(object)
			continue
		case op == "remove":
			value = nil
		case op != "add" && op != "replace" || value == nil || steps[0] != "":
			return nil, fmt.Errorf(`has an operation on line %d that lacks a valid "op", "path" or "value"`, operation.Line)
		}
		if object = (edit{operation, value, op == "add"}).put(object, steps[1:]); object == nil {
			return nil, fmt.Errorf("cannot %s %s: the object has no such place", op, text.Quote(path))
		}
	}
	return object, nil
}

func (p *Patch) merge(into, patch *document.Node) *document.Node {
	if p.adds && patch.Kind == document.List {
		return withKept(patch, into)
	}
	if patch.Kind != document.Map {
		return patch
	}
	if into == nil || into.Kind != document.Map {
		into = patch.Empty(document.Map)
	}
	open := into.Get(Unknown) != nil
	old := map[string]*document.Node{}
	for _, f := range into.Fields {
		old[f.Key] = f.Value
	}
	out := *patch
	out.Fields = nil
	for _, f := range patch.Fields {
		current := old[f.Key]
		if delete(old, f.Key); current == nil && open {
			current = unseenMap(f.Value)
		}
		// Where other keys are unknown, the null stays to say that this one is gone.
		if f.Value = p.merge(current, f.Value); f.Value.Kind != document.Null || open {
			out.Fields = append(out.Fields, f)
		}
	}
	for _, f := range into.Fields {
		if old[f.Key] != nil {
			out.Fields = append(out.Fields, f)
		}
	}
	return &out
}

// withKept adds the old entries that a list lacks. ACM also merges entries of one name, but none that we judge has a name.
func withKept(list, old *document.Node) *document.Node {
	if old.Get(Unknown) != nil {
		return list.Plus(list.Saying(Unknown))
	}
	return list.Plus(slices.DeleteFunc(slices.Clone(old.Entries()), func(entry *document.Node) bool {
		return slices.ContainsFunc(list.Items, func(item *document.Node) bool { return document.Equal(item, entry) })
	})...)
}

var unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")

// edit is one operation of a JSON patch. A nil value removes.
type edit struct {
	at, value *document.Node
	insert    bool
}

// put returns n with the edit made at a path inside it, or nil if there is no such place.
func (e edit) put(n *document.Node, steps []string) *document.Node {
	if len(steps) == 0 {
		return e.value
	}
	if n == nil {
		return nil
	}
	key := unescapeStep.Replace(steps[0])
	index, err := strconv.Atoi(key)
	if key == "-" {
		index, err = len(n.Items), nil
	}
	unseen := IsUnknown(n.Text) || slices.ContainsFunc(n.Items, func(item *document.Node) bool { return IsUnknown(item.Text) })
	switch {
	case unseen && err == nil:
		// An entry's place among unknown ones does not matter.
		list := e.at.Empty(document.List).Plus(n.Items...).Plus(e.at.Saying(Unknown))
		if entry := e.put(e.at.Saying(Unknown), steps[1:]); entry != nil {
			list.Items = append(list.Items, entry)
		}
		return list
	case unseen:
		return e.putField(unseenMap(e.at), key, steps[1:])
	case n.Kind == document.Map:
		return e.putField(n, key, steps[1:])
	case n.Kind == document.List && err == nil && index >= 0 && index <= len(n.Items):
		return e.putEntry(n, index, steps[1:])
	}
	return nil
}

func (e edit) putField(n *document.Node, key string, steps []string) *document.Node {
	child, open := n.Get(key), n.Get(Unknown) != nil
	if child == nil && open {
		child = e.at.Saying(Unknown)
	}
	switch removed := len(steps) == 0 && e.value == nil; {
	case removed && open:
		return n.With(key, e.at.Empty(document.Null))
	case removed && child != nil:
		return n.With(key, nil)
	}
	if child = e.put(child, steps); child == nil {
		return nil
	}
	return n.With(key, child)
}

func (e edit) putEntry(n *document.Node, index int, steps []string) *document.Node {
	list := *n
	list.Items = slices.Clone(n.Items)
	switch {
	case len(steps) == 0 && e.insert:
		list.Items = slices.Insert(list.Items, index, e.value)
	case index == len(n.Items):
		return nil
	case len(steps) == 0 && e.value == nil:
		list.Items = slices.Delete(list.Items, index, index+1)
	default:
		if list.Items[index] = e.put(n.Items[index], steps); list.Items[index] == nil {
			return nil
		}
	}
	return &list
}

// Package document reads files of YAML and JSON as oc does, within limits, and remembers the line of every value.
package document

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Kind is a JSON type, named as messages name it.
type Kind string

// The kinds.
const (
	Null    Kind = "empty value"
	Boolean Kind = "boolean"
	Number  Kind = "number"
	String  Kind = "string"
	List    Kind = "list"
	Map     Kind = "map"
)

// Node is a value. Aliases share nodes, so a Node is never changed once made.
type Node struct {
	Kind Kind
	Line int
	// File is set only where the value was not typed in the file that is being read.
	File string
	// Block marks a string that was typed after "|", and so has each of its lines on a line of the file.
	Block bool
	// Text is a scalar as it was typed, without quotes.
	Text string
	// Scalar is nil, a bool, an int64, a float64 or a string.
	Scalar any
	Items  []*Node
	// Fields has each key once, with the value that oc would keep.
	Fields []Field
	// Repeats are the keys that were typed more than once.
	Repeats []Repeat
	// Size is about the bytes that a parsed value takes once its aliases are expanded.
	Size int
}

// Field is an entry of a map.
type Field struct {
	Key   string
	Line  int
	Value *Node

	merged bool
}

// Repeat is a key that a map has twice.
type Repeat struct {
	Key             string
	FirstLine, Line int
}

// Error is a reason why text cannot be read.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Get returns the value under a key, or under several in turn, or nil. It may be called on nil.
func (n *Node) Get(keys ...string) *Node {
	if n == nil || len(keys) == 0 {
		return n
	}
	if i := slices.IndexFunc(n.Fields, func(f Field) bool { return f.Key == keys[0] }); i >= 0 {
		return n.Fields[i].Value.Get(keys[1:]...)
	}
	return nil
}

// Word returns the text of a scalar field, or "".
func (n *Node) Word(key string) string {
	if value := n.Get(key); value != nil && value.Kind != Null {
		return value.Text
	}
	return ""
}

// Find follows a path like spec.items[0].name. It returns the value, or nil, and the place of the last step that exists.
func (n *Node) Find(path string) (value *Node, file string, line int) {
	for line = n.Line; path != ""; {
		step, rest := n.step(path)
		if step.Value == nil {
			return nil, n.File, line
		}
		n, line, path = step.Value, step.Line, strings.TrimPrefix(rest, ".")
	}
	return n, n.File, line
}

// Entries returns a list's items. It may be called on nil.
func (n *Node) Entries() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// step takes the longest key that fits, because label keys have dots in them.
func (n *Node) step(path string) (best Field, rest string) {
	if inner, found := strings.CutPrefix(path, "["); found {
		index, after, _ := strings.Cut(inner, "]")
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(n.Items) {
			return Field{Line: n.Items[i].Line, Value: n.Items[i]}, after
		}
		path = index + after
	}
	for _, f := range n.Fields {
		after, found := strings.CutPrefix(path, f.Key)
		if found && len(f.Key) > len(best.Key) && (after == "" || after[0] == '.' || after[0] == '[') {
			best, rest = f, after
		}
	}
	return best, rest
}

// setFields keeps the last of equal keys. One that came from a merge is there to be overridden.
func (n *Node) setFields(fields []Field) {
	seen := make(map[string]int, len(fields))
	n.Fields = fields[:0]
	for _, f := range fields {
		n.Size += len(f.Key) + f.Value.Size
		i, repeated := seen[f.Key]
		if !repeated {
			seen[f.Key] = len(n.Fields)
			n.Fields = append(n.Fields, f)
			continue
		}
		if first := n.Fields[i]; !first.merged && !f.merged {
			n.Repeats = append(n.Repeats, Repeat{Key: f.Key, FirstLine: first.Line, Line: f.Line})
		}
		n.Fields[i] = f
	}
}

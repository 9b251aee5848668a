package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const maxDepth = 200

// valueCost is the size of an empty value. Aliases could otherwise make millions of them.
const valueCost = 10

// yaml11Booleans are strings in YAML 1.2, which the parser follows. oc follows 1.1.
var yaml11Booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func (p Part) parseYAML() ([]*Node, *Error) {
	decoder := yaml.NewDecoder(bytes.NewReader(p.Text))
	r := yamlReader{linesBefore: p.line, maxSize: Allowance(len(p.Text)), anchors: map[*yaml.Node]*Node{}}
	var nodes []*Node
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, p.syntaxError(err)
		}
		n, err := r.value(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		if n.Kind != Null {
			nodes = append(nodes, n)
		}
	}
}

type yamlReader struct {
	linesBefore int
	// maxSize stops aliases that multiply a small file.
	maxSize int
	anchors map[*yaml.Node]*Node
}

func (r *yamlReader) value(in *yaml.Node, depth int) (*Node, *Error) {
	n := &Node{Line: r.linesBefore + in.Line, Block: in.Style&yaml.LiteralStyle != 0, Size: valueCost + len(in.Value)}
	var err *Error
	switch {
	case depth > maxDepth:
		return nil, &Error{n.Line, fmt.Sprintf("is nested more than %d deep", maxDepth)}
	case in.Kind == yaml.AliasNode:
		if anchored := r.anchors[in.Alias]; anchored != nil {
			return anchored, nil
		}
		return nil, &Error{n.Line, "has an alias inside its own anchor"}
	case in.Kind == yaml.MappingNode:
		err = r.mapping(n, in, depth+1)
	case in.Kind == yaml.SequenceNode:
		err = r.sequence(n, in, depth+1)
	default:
		err = scalar(n, in)
	}
	if err != nil {
		return nil, err
	}
	if in.Anchor != "" {
		r.anchors[in] = n
	}
	return n, r.checkSize(n.Line, n.Size)
}

func (r *yamlReader) checkSize(line, size int) *Error {
	if size > r.maxSize {
		return &Error{line, TooManyAliases}
	}
	return nil
}

func (r *yamlReader) sequence(n *Node, in *yaml.Node, depth int) (err *Error) {
	n.Kind, n.Items = List, make([]*Node, len(in.Content))
	for i, item := range in.Content {
		if n.Items[i], err = r.value(item, depth); err != nil {
			return err
		}
		n.Size += n.Items[i].Size
	}
	return nil
}

func (r *yamlReader) mapping(n *Node, in *yaml.Node, depth int) *Error {
	fields, size := make([]Field, 0, len(in.Content)/2), 0
	for pair := range slices.Chunk(in.Content, 2) {
		line := r.linesBefore + pair[0].Line
		key, err := r.value(pair[0], depth)
		if err != nil {
			return err
		}
		value, err := r.value(pair[1], depth)
		if err != nil {
			return err
		}
		size += value.Size
		if err := r.checkSize(line, size); err != nil {
			return err
		}
		switch {
		case pair[0].Tag == "!!merge":
			if fields, err = merge(n, fields, value); err != nil {
				return err
			}
		case key.Kind == String:
			fields = append(fields, Field{Key: key.Text, Line: line, Value: value})
		case key.Scalar != nil:
			fields = append(fields, Field{Key: fmt.Sprint(key.Scalar), Line: line, Value: value})
		default:
			return &Error{line, "has a key that is not a string" + renderFirst}
		}
	}
	n.Kind = Map
	n.setFields(fields)
	// A merge counts in full, though its keys may coincide: its duplicates are carried along.
	n.Size = max(n.Size, size)
	return nil
}

// merge follows oc: the first of several sources wins, and "<<" overrides the keys typed above it.
func merge(into *Node, fields []Field, value *Node) ([]Field, *Error) {
	sources := []*Node{value}
	if value.Kind == List {
		sources = value.Items
	}
	for _, source := range slices.Backward(sources) {
		if source.Kind != Map {
			return nil, &Error{source.Line, `has a "<<" whose value is not a map`}
		}
		into.Repeats = append(into.Repeats, source.Repeats...)
		for _, f := range source.Fields {
			f.merged = true
			fields = append(fields, f)
		}
	}
	return fields, nil
}

func scalar(n *Node, in *yaml.Node) *Error {
	n.Kind, n.Text, n.Scalar = String, in.Value, in.Value
	if len(in.Value) <= len("yes") && in.Style == 0 {
		if b, found := yaml11Booleans[in.Value]; found {
			n.Kind, n.Scalar = Boolean, b
		}
	}
	if in.Tag == "!!str" || in.Tag == "!!timestamp" {
		return nil
	}
	var decoded any
	if err := in.Decode(&decoded); err != nil {
		return &Error{n.Line, "has a value that does not fit its tag " + strconv.Quote(in.Tag)}
	}
	switch v := decoded.(type) {
	case nil:
		n.Kind, n.Scalar = Null, nil
	case bool:
		n.Kind, n.Scalar = Boolean, v
	case string:
		n.Text, n.Scalar = v, v
	case int:
		n.Kind, n.Scalar = Number, int64(v)
	case int64:
		n.Kind, n.Scalar = Number, v
	case uint64:
		n.Kind, n.Scalar = Number, float64(v)
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return &Error{n.Line, "has " + in.Value + ", a number that JSON cannot hold"}
		}
		n.Kind, n.Scalar = Number, v
		// oc's trip through JSON makes whole numbers integers.
		if v >= -(1<<63) && v < 1<<63 && v == float64(int64(v)) {
			n.Scalar = int64(v)
		}
	}
	return nil
}

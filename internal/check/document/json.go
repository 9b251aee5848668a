package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

const maxDepth = 200

// jsonReader exists because YAML parsers refuse some JSON: surrogate pairs, long keys, one object after another.
type jsonReader struct {
	decoder *json.Decoder
	text    []byte
	// line is the line at offset.
	offset, line int
}

func (p Part) parseJSON() ([]*Node, *Error) {
	r := &jsonReader{decoder: json.NewDecoder(bytes.NewReader(p.Text)), text: p.Text, line: p.line + 1}
	r.decoder.UseNumber()
	var nodes []*Node
	for len(bytes.TrimSpace(p.Text[r.offset:])) > 0 {
		n, err := r.value(0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, &Error{r.line, "is not valid JSON: " + err.Error() + p.hint()}
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	end := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.text[r.offset:end], newline)
	r.offset = end
	return token, err
}

func (r *jsonReader) value(depth int) (*Node, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("nested more than %d deep", maxDepth)
	}
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	n := &Node{Kind: Null, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		err = r.collection(n, token == '{', depth+1)
	case string:
		n.Kind, n.Text, n.Scalar = String, token, token
	case bool:
		n.Kind, n.Text, n.Scalar = Boolean, strconv.FormatBool(token), token
	case json.Number:
		n.Kind, n.Text = Number, token.String()
		if n.Scalar, err = token.Int64(); err != nil {
			var f float64
			f, err = token.Float64()
			n.Scalar = number(f)
		}
	}
	return n, err
}

func (r *jsonReader) collection(n *Node, isMap bool, depth int) error {
	var fields []Field
	for r.decoder.More() {
		var field Field
		if isMap {
			key, err := r.token()
			if err != nil {
				return err
			}
			field.Key, _ = key.(string)
			field.Line = r.line
		}
		value, err := r.value(depth)
		if err != nil {
			return err
		}
		if field.Value = value; isMap {
			fields = append(fields, field)
		} else {
			n.Items = append(n.Items, value)
		}
	}
	if n.Kind = List; isMap {
		n.Kind = Map
		n.setFields(fields)
	}
	_, err := r.token()
	return err
}

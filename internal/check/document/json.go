package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"

	"github.com/machineguard/machineguard/internal/text"
)

// jsonEscape matches the escapes that YAML lacks, and a backslash's own so that it is not taken for the start of one.
var jsonEscape = regexp.MustCompile(`\\([\\/]|u....(\\u....)*)`)

// parseJSON hands each value to the YAML parser, which would refuse one that follows another, and some characters.
func (p Part) parseJSON() (nodes []*Node, _ *Error) {
	decoder, counted, line := json.NewDecoder(bytes.NewReader(p.Text)), 0, p.line
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, p.jsonError(err)
		}
		start := int(decoder.InputOffset()) - len(value)
		line += bytes.Count(p.Text[counted:start], newline)
		counted = start
		parsed, err := Part{jsonEscape.ReplaceAllFunc(text.PlainJSON(value), escapeForYAML), line}.parseYAML()
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, parsed...)
	}
}

func escapeForYAML(escapes []byte) []byte {
	var meant string
	_ = json.Unmarshal([]byte(`"`+string(escapes)+`"`), &meant) // They are part of valid JSON.
	quoted := strconv.AppendQuoteToASCII(nil, meant)
	return quoted[1 : len(quoted)-1]
}

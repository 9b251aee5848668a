package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const renderFirst = "; if this is a template, check what it renders"

// blockErrors are those for which the parser gives the line above the block that it was in.
var blockErrors = []string{
	"did not find expected key", "did not find expected '-' indicator", "did not find expected ',' or ']'", "did not find expected ',' or '}'",
}

func (p Part) syntaxError(err error) *Error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if _, scanErr := fmt.Sscanf(message, "line %d:", &line); scanErr == nil {
		if _, message, _ = strings.Cut(message, ": "); slices.Contains(blockErrors, message) {
			message, line = message+" in the block that starts here", line+1
		}
	}
	return &Error{p.line + line, "is not valid YAML: " + message + p.hint()}
}

func (p Part) jsonError(err error) *Error {
	read := bytes.TrimRight(p.Text, " \t\n")
	if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
		read = p.Text[:syntax.Offset]
	}
	return &Error{p.line + 1 + bytes.Count(read, newline), "is not valid JSON: " + err.Error() + p.hint()}
}

// hint looks for the usual causes of a syntax error, which a parser's words seldom name.
func (p Part) hint() string {
	line := p.line
	for row := range bytes.Lines(p.Text) {
		line++
		switch row = bytes.TrimLeft(row, " "); {
		case bytes.HasPrefix(row, []byte("#")):
		case bytes.Contains(row, []byte("{{")):
			return renderFirst
		case bytes.HasPrefix(row, []byte("```")):
			return fmt.Sprintf("; line %d is a Markdown fence", line)
		case bytes.HasPrefix(row, []byte("%")):
			return fmt.Sprintf("; line %d is a directive, which oc cannot read", line)
		case bytes.HasPrefix(row, []byte("\ufeff")):
			return fmt.Sprintf("; line %d starts with a byte order mark, which oc cannot read there", line)
		case bytes.HasPrefix(row, []byte("//")):
			return fmt.Sprintf("; line %d is a // comment, which neither YAML nor JSON has", line)
		case bytes.Contains(row, []byte("\u00a0")):
			return fmt.Sprintf("; line %d has a no-break space", line)
		case bytes.HasPrefix(row, []byte("\t")) && !p.looksLikeJSON():
			return fmt.Sprintf("; line %d is indented with a tab", line)
		}
	}
	return ""
}

package document

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
)

// maxEntries bounds memory: an entry is up to three values, and each takes some 400 bytes however short it was.
const maxEntries = 250_000

var newline = []byte("\n")

// Part is a piece of a file that can be parsed by itself.
type Part struct {
	Text []byte
	// line is the number of lines before it.
	line int
}

// Split cuts decoded text at its "---" lines, as oc does, so that one broken document does not hide the next.
func Split(text []byte) iter.Seq[Part] {
	return func(yield func(Part) bool) {
		var start, end, startLine, line, parts int
		for row := range bytes.Lines(text) {
			marker := bytes.HasPrefix(row, []byte("---")) && (len(row) == 3 || row[3] <= ' ')
			if marker && end > start && parts < maxEntries {
				if !(Part{text[start:end], startLine}).yieldItems(yield) {
					return
				}
				start, startLine, parts = end, line, parts+1
			}
			end, line = end+len(row), line+1
		}
		Part{text[start:], startLine}.yieldItems(yield)
	}
}

// Allowance is the most that aliases or templates may make of text of some size. It is in proportion, so that many
// small documents can cost no more than one large one.
func Allowance(size int) int { return 1<<10 + min(100*size, 1<<20+20*size) }

// TooManyAliases is the message for text that goes over its Allowance.
const TooManyAliases = "has aliases that expand to over 20 times its size"

// ParseAll returns the documents of decoded text, or its first error.
func ParseAll(text []byte) (all []*Node, _ *Error) {
	for part := range Split(text) {
		nodes, err := part.Parse()
		if err != nil {
			return nil, err
		}
		all = append(all, nodes...)
	}
	return all, nil
}

// tooLarge counts whatever may start a value, so that it needs no parser.
func (p Part) tooLarge() bool {
	entries := 0
	for _, separator := range []string{"\n", ",", "- ", "? ", "[", "{"} {
		entries += bytes.Count(p.Text, []byte(separator))
	}
	return entries > maxEntries
}

// Parse returns the part's documents that are not empty.
func (p Part) Parse() ([]*Node, *Error) {
	// The YAML parser would refuse these without naming a line.
	if at := slices.IndexFunc(p.Text, func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' }); at >= 0 {
		return nil, &Error{p.line + 1 + bytes.Count(p.Text[:at], newline),
			"has a control character: if it is an archive, unpack it; if it is text, save it as UTF-8"}
	}
	if p.tooLarge() {
		return nil, &Error{p.line + 1, fmt.Sprintf("is over the limit of %d lines and entries per object, or objects per file", maxEntries)}
	}
	if !p.looksLikeJSON() {
		// oc parses each document without its marker, so one may start with a byte order mark, as joined files do.
		p.Text = bytes.Replace(p.Text, []byte("---\n\ufeff"), []byte("---\n"), 1)
		return p.parseYAML()
	}
	nodes, jsonErr := p.parseJSON()
	if jsonErr == nil {
		return nodes, nil
	}
	// YAML's flow style starts the same way.
	if nodes, err := p.parseYAML(); err == nil {
		return nodes, nil
	}
	return nil, jsonErr
}

func (p Part) looksLikeJSON() bool {
	trimmed := bytes.TrimSpace(p.Text)
	return len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[')
}

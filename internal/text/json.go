package text

import (
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// PlainJSON does for encoded JSON what Plain does for text, and leaves the values that it decodes to as they were.
// An encoder escapes the controls below U+0020, but not the others or the marks that reorder text.
func PlainJSON(encoded []byte) []byte {
	out := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		// Outside its strings JSON has nothing above '~'.
		if r <= '~' || unicode.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// JSONWriter applies PlainJSON to each write, which must hold whole characters, as those of json.Encoder and slog do.
type JSONWriter struct{ io.Writer }

func (w JSONWriter) Write(encoded []byte) (int, error) {
	if _, err := w.Writer.Write(PlainJSON(encoded)); err != nil {
		return 0, err
	}
	return len(encoded), nil
}

// WriteJSON writes a value indented, and through PlainJSON.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(JSONWriter{Writer: w})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

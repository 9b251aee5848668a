// Package text makes other people's words safe and short enough for messages, Events and terminals.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Clip cuts s to at most limit bytes, between characters, and marks the cut.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	const mark = "..."
	end := max(limit-len(mark), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

// Quote shows a user's value inside a message.
func Quote(s string) string { return strconv.Quote(Clip(s, 120)) }

// Plain escapes whatever could move a cursor, start a line or reorder text in a terminal.
func Plain(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Error puts an error, which may be nil, in a form that fits a message.
func Error(err error) string {
	if err == nil {
		return ""
	}
	return Clip(Plain(err.Error()), 400)
}

// Ending makes one line of a long error, and keeps its end, where the cause is.
func Ending(message string) string {
	const most = 60
	words := strings.Fields(message)
	if len(words) > most {
		words = append([]string{"..."}, words[len(words)-most:]...)
	}
	return Clip(strings.Join(words, " "), 2000)
}

// List joins at most limit names, and counts the rest.
func List(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

// Count writes "1 Machine" or "2 Machines".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Duration writes "5m" where Go writes "5m0s".
func Duration(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// Time writes a moment in UTC, as Kubernetes does.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/term"
)

const (
	width  = 112
	indent = "  "
)

type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "1;32"
	accent style = "36"
)

// screen prints the demo, in colour on a terminal.
type screen struct {
	colour bool

	mu      sync.Mutex
	printed time.Time
}

func newScreen() *screen {
	return &screen{colour: term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == ""}
}

func (s *screen) paint(st style, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

func (s *screen) print(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.printed = time.Now()
	fmt.Println(text)
}

func (s *screen) heading(title string) {
	s.print("\n" + s.paint(bold, title) + "\n" + s.paint(faint, strings.Repeat("─", width)))
}

// say prints a paragraph.
func (s *screen) say(text string) { s.print(wrap(indent, indent, text)) }

// item prints a paragraph that hangs from a label in a column of a width.
func (s *screen) item(column int, label, text string) {
	s.print(wrap(fmt.Sprintf("%s%-*s", indent, column, label), indent+strings.Repeat(" ", column), text))
}

// command prints a command line, and what it printed.
func (s *screen) command(line, output string) {
	s.print("\n" + indent + s.paint(accent, "$ "+line))
	for l := range strings.Lines(strings.TrimRight(output, "\n")) {
		// Tables and files keep their spacing.
		if l = strings.TrimRight(l, "\n"); strings.Contains(l, "  ") || len(l) < width {
			s.print(indent + l)
		} else {
			s.print(wrap(indent, indent+indent, l))
		}
	}
}

func (s *screen) table(prefix string, rows [][]string) {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(w, prefix+strings.Join(row, "\t"))
	}
	_ = w.Flush()
	s.print(strings.TrimRight(b.String(), "\n"))
}

// during runs a long step, and prints a sign of life whenever the screen has been still for a while.
func (s *screen) during(status func() string, step func() error) error {
	done := make(chan error, 1)
	go func() { done <- step() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(time.Second):
			s.mu.Lock()
			still := time.Since(s.printed)
			s.mu.Unlock()
			if still >= 20*time.Second {
				s.print(indent + s.paint(faint, status()))
			}
		}
	}
}

// step announces a long step and runs it.
func (s *screen) step(what string, step func() error) error {
	s.say(what + "...")
	start := time.Now()
	return s.during(func() string { return "still at it after " + clock(time.Since(start)) }, step)
}

func wrap(first, rest, text string) string {
	var b strings.Builder
	line, empty := first, true
	for word := range strings.FieldsSeq(text) {
		if !empty && len(line)+1+len(word) > width {
			b.WriteString(line + "\n")
			line, empty = rest, true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	return b.String() + line
}

func clock(d time.Duration) string {
	seconds := int(d.Round(time.Second).Seconds())
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}

package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"
)

var started = time.Now()

// progress goes to standard error, so that standard output is the Markdown alone.
func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "[%s] %s\n", time.Since(started).Round(time.Second), fmt.Sprintf(format, args...))
}

type table struct {
	title  string
	header []string
	rows   [][]string
}

func newTable(title string, header ...string) *table { return &table{title: title, header: header} }

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) print() {
	if len(t.rows) == 0 {
		return
	}
	fmt.Printf("\n### %s\n\n", t.title)
	for _, row := range slices.Concat([][]string{t.header, slices.Repeat([]string{"---"}, len(t.header))}, t.rows) {
		fmt.Println("|", strings.Join(row, " | "), "|")
	}
}

type samples []time.Duration

// quantile is by nearest rank.
func (s samples) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[max(0, int(math.Ceil(q*float64(len(s))))-1)]
}

func millis(d time.Duration) string   { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }
func seconds(d time.Duration) string  { return fmt.Sprintf("%.2f s", d.Seconds()) }
func ratio(a, b time.Duration) string { return fmt.Sprintf("%.2fx", float64(a)/float64(b)) }

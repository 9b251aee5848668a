package check

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/check/document"
)

func listFiles(in Input, report *Report) []document.File {
	files, err := document.ListFiles(in.Paths, func(f document.File) bool {
		if !excluded(in.Exclude, f.Path, f.Named) {
			return false
		}
		report.skip("excluded path", f.Path)
		return true
	})
	if err != nil {
		report.unreadable("", 0, err.Error())
	}
	return files
}

// searchOther warns of a health check in the first MiB of a file that is not parsed: a template, a script, or YAML under another name.
func searchOther(f document.File, report *Report) {
	var head []byte
	// Prose and logs only quote health checks.
	if !slices.Contains([]string{".md", ".adoc", ".rst", ".html", ".log"}, strings.ToLower(filepath.Ext(f.Path))) {
		head, _ = f.Head(1 << 20)
	}
	if at := findCheck(string(head)); at != nil {
		report.passOver(Result{File: f.Path, Line: 1 + bytes.Count(head[:at[0]], []byte("\n")), Kind: kindHealthCheck},
			"is in a file not named *.yaml, *.yml or *.json, and is not judged; name the file, or check what it renders")
	} else {
		report.skip("file not named *.yaml, *.yml or *.json", f.Path)
	}
}

// chartOf returns the folder of the Helm chart among whose templates a file is, or "".
func chartOf(path string) string {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) != "templates" {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, "..", "Chart.yaml")); err == nil {
			return filepath.Dir(dir)
		}
	}
	return ""
}

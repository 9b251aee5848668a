package check

import (
	"os"
	"path/filepath"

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

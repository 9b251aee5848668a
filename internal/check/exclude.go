package check

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/text"
)

func steps(name string) []string { return strings.Split(filepath.ToSlash(filepath.Clean(name)), "/") }

// excluded reports whether a pattern matches the end of a path. For a relative path that was named, and so was not
// reached through its folders, they count too.
func excluded(patterns []string, name string, named bool) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		glob := steps(pattern)
		if glob[0] != "" {
			glob = slices.Insert(glob, 0, "**")
		} else if !filepath.IsAbs(name) {
			// As in .gitignore, a leading "/" ties the pattern to the start.
			glob = glob[1:]
		}
		if named && !filepath.IsAbs(name) {
			glob = append(glob, "**")
		}
		return text.MatchSteps(glob, steps(name))
	})
}

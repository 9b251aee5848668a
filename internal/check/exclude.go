package check

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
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
		return matchSteps(glob, steps(name))
	})
}

func matchSteps(glob, name []string) bool {
	switch {
	case len(glob) == 0:
		return len(name) == 0
	case glob[0] == "**":
		return matchSteps(glob[1:], name) || len(name) > 0 && matchSteps(glob, name[1:])
	case len(name) == 0:
		return false
	}
	matched, _ := path.Match(glob[0], name[0])
	// ".*" is meant for hidden files, not for the folder that was named.
	dots := name[0] == "." || name[0] == ".."
	return (matched && !dots || glob[0] == name[0]) && matchSteps(glob[1:], name[1:])
}

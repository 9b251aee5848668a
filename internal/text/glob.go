package text

import "path"

// MatchSteps matches the steps of a path against those of a glob, in which "**" stands for any number of them.
func MatchSteps(glob, name []string) bool {
	switch {
	case len(glob) == 0:
		return len(name) == 0
	case glob[0] == "**":
		return MatchSteps(glob[1:], name) || len(name) > 0 && MatchSteps(glob, name[1:])
	case len(name) == 0:
		return false
	}
	matched, _ := path.Match(glob[0], name[0])
	// ".*" is meant for hidden files, not for the folder that was named.
	dots := name[0] == "." || name[0] == ".."
	return (matched && !dots || glob[0] == name[0]) && MatchSteps(glob[1:], name[1:])
}

package text

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

var shellSafe = regexp.MustCompile(`^[\w./@+-]+$`)

// ShellPath spells a path so that it can be pasted into a command.
func ShellPath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if shellSafe.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// FileURI spells a path as a URI, which is relative if the path is.
func FileURI(path string) string {
	u := url.URL{Path: filepath.ToSlash(filepath.Clean(path))}
	if filepath.IsAbs(path) {
		u.Scheme, u.Path = "file", "/"+strings.TrimPrefix(u.Path, "/")
	}
	return u.String()
}

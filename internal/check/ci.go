package check

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/text"
)

// remark is a finding or an error, in the form that CI systems attach to a line.
type remark struct {
	file    string
	line    int
	rule    string
	level   string
	message string
}

// The ids of the remarks that no rule makes.
const (
	idUnreadable = "unreadable-input"
	idInvalid    = "invalid-object"
	idWarning    = "input-warning"
)

func (r *Report) remarks() []remark {
	var all []remark
	for _, result := range r.Results {
		for _, f := range result.Findings {
			m := remark{result.fileOf(f), f.Line, cmp.Or(f.Rule, idWarning), "warning", result.subject() + ": " + f.describe()}
			if f.Severity == SeverityInvalid {
				m.rule = idInvalid
			}
			if r.fails(f) {
				m.level = "error"
			}
			all = append(all, m)
		}
	}
	for _, e := range r.Errors {
		all = append(all, remark{e.File, e.Line, idUnreadable, "error", e.Message})
	}
	return all
}

var (
	githubMessage  = strings.NewReplacer("%", "%25")
	githubProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// WriteGitHub writes workflow commands, which GitHub Actions shows on the lines of a pull request.
func (r *Report) WriteGitHub(w io.Writer) error {
	out := bufio.NewWriter(w)
	// The writer keeps its first error for Flush.
	say := func(level, properties, message string) {
		_, _ = fmt.Fprintf(out, "::%s %s::%s\n", level, text.Plain(properties), githubMessage.Replace(text.Plain(message)))
	}
	for _, m := range r.remarks() {
		var where string
		if m.file != "" && m.file != document.Stdin {
			where = "file=" + githubProperty.Replace(filepath.ToSlash(filepath.Clean(m.file))) + ","
			if m.line > 0 {
				where += fmt.Sprintf("line=%d,", m.line)
			}
		} else {
			m.message = place(m.file, m.line) + m.message
		}
		say(m.level, where+"title="+m.rule, m.message)
	}
	if len(r.Results) > 0 {
		say("notice", "title=machineguard", r.summary())
	}
	return out.Flush()
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	File    string       `xml:"file,attr,omitempty"`
	Line    int          `xml:"line,attr,omitempty"`
	Failure *junitDetail `xml:"failure"`
	Error   *junitDetail `xml:"error"`
	Skipped *junitDetail `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes one test case for each result and each error.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: "machineguard check", Tests: len(r.Results) + len(r.Errors), Errors: len(r.Errors)}
	for _, result := range r.Results {
		file := text.Plain(result.File)
		c := junitCase{Name: text.Plain(result.subject()), Class: file, File: file, Line: result.Line}
		var lines strings.Builder
		for _, f := range result.Findings {
			lines.WriteString(text.Plain(result.line(f)) + "\n")
		}
		switch i := slices.IndexFunc(result.Findings, r.fails); {
		case i >= 0:
			c.Failure = &junitDetail{text.Plain(result.Findings[i].describe()), lines.String()}
			suite.Failures++
		case result.Verdict == Skipped:
			c.Skipped = &junitDetail{text.Plain(result.Findings[0].describe()), lines.String()}
			suite.Skipped++
		default:
			c.Output = lines.String()
		}
		suite.Cases = append(suite.Cases, c)
	}
	for _, e := range r.Errors {
		file := text.Plain(e.File)
		suite.Cases = append(suite.Cases, junitCase{Name: text.Plain(place(e.File, e.Line)) + idUnreadable, Class: cmp.Or(file, suite.Name), File: file, Line: e.Line,
			Error: &junitDetail{text.Plain(e.Message), text.Plain(place(e.File, e.Line) + e.Message)}})
	}
	encoded, err := xml.MarshalIndent(suite, "  ", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, encoded)
	}
	return err
}

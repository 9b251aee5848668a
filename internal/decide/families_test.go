package decide

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func reasonsIn(text, pattern string) (found []Reason) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, Reason(match[1]))
	}
	return found
}

func TestEveryHoldHasOneFamily(t *testing.T) {
	_, block, _ := strings.Cut(readFile(t, "reasons.go"), "// Why we hold.")
	declared := reasonsIn(block, `(?m)^\t(\w+) +Reason = `)
	slices.Sort(declared)
	if diff := cmp.Diff(declared, slices.Sorted(slices.Values(HoldReasons))); diff != "" {
		t.Errorf("-declared +in a family:\n%s", diff)
	}
	sources, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range sources {
		for _, reason := range reasonsIn(readFile(t, source), `\bhold\(([A-Z]\w+),`) {
			if reason.Family() == "" {
				t.Errorf("%s holds with %s, which has no family", source, reason)
			}
		}
	}
}

func TestAnApprovalLiftsItsWholeFamily(t *testing.T) {
	for _, reason := range HoldReasons {
		if reason.Family() == FamilyApprove && !slices.Contains(approvable, reason) {
			t.Errorf("no approval lifts %s", reason)
		}
	}
}

func TestTheDocsListTheHoldsByFamily(t *testing.T) {
	documented, want := map[string][]Reason{}, map[string][]Reason{}
	for _, section := range strings.Split(readFile(t, "../../docs/holds.md"), "\n## ")[1:] {
		title, rows, _ := strings.Cut(section, "\n")
		documented[title] = reasonsIn(rows, "(?m)^\\| `(\\w+)` \\|")
	}
	for _, f := range HoldFamilies {
		want[f.Title] = f.Reasons
	}
	if diff := cmp.Diff(want, documented); diff != "" {
		t.Errorf("-code +page:\n%s", diff)
	}
}

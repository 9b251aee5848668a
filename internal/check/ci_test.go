package check

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/policies"
)

const oddFile = "a,b: 5%\n::error::<&#.yaml"

// written has a denial, a warning with a user's text in it, and an error.
func written(t *testing.T, strict bool, write func(*Report, io.Writer) error) []byte {
	t.Helper()
	inFolder(t, map[string]string{oddFile: join(tight, pair, healthCheck("i", "a", "1")+`  "\e]]>[x](y){0}%0A\n::add-mask::": 1`+"\n")})
	in := paths(oddFile, "absent")
	in.Strict = strict
	var out bytes.Buffer
	if err := write(Run(in), &out); err != nil || bytes.ContainsRune(out.Bytes(), '\x1b') {
		t.Fatalf("%v: %q", err, &out)
	}
	return out.Bytes()
}

func TestGitHubOutput(t *testing.T) {
	const file = "file=a%2Cb%3A 5%25%0A%3A%3Aerror%3A%3A<&#.yaml,"
	lines := strings.Split(strings.TrimSpace(string(written(t, false, (*Report).WriteGitHub))), "\n")
	want := []string{
		"::warning " + file + "line=5,title=overlap::",
		"::error " + file + `line=9,title=never-remediates::MachineHealthCheck h: spec.maxUnhealthy: "40%25" of`,
		"::warning " + file + "line=23,title=overlap::",
		"::warning " + file + `line=28,title=input-warning::MachineHealthCheck i: spec.\x1b]]>[x](y){0}%250A\n::add-mask::`,
		"::error file=absent,title=unreadable-input::no such file",
		"::notice title=machineguard::1 admitted, 1 denied",
	}
	if len(lines) != len(want) {
		t.Fatalf("got %q", lines)
	}
	for i, line := range lines {
		if !strings.HasPrefix(line, want[i]) {
			t.Errorf("\n got %s\nwant %s", line, want[i])
		}
	}
}

func TestJUnitOutput(t *testing.T) {
	for strict, failures := range map[bool]int{false: 1, true: 2} {
		var got struct {
			Suite junitSuite `xml:"testsuite"`
		}
		if err := xml.Unmarshal(written(t, strict, (*Report).WriteJUnit), &got); err != nil {
			t.Fatal(err)
		}
		s := got.Suite
		if s.Tests != 3 || len(s.Cases) != 3 || s.Failures != failures || s.Errors != 1 || s.Cases[2].Error == nil ||
			!strings.Contains(s.Cases[0].Failure.Message, "never-remediates") && !strict {
			t.Errorf("%+v", s)
		}
		if said := s.Cases[1].Output; !strict && !strings.Contains(said, `\x1b]]>[x](y){0}`) {
			t.Errorf("the warning is %q", said)
		}
	}
}

func TestSARIFOutput(t *testing.T) {
	var got sarifLog
	if err := json.Unmarshal(written(t, false, (*Report).WriteSARIF), &got); err != nil || len(got.Runs[0].Results) != 5 {
		t.Fatalf("%v: %+v", err, got)
	}
	run := got.Runs[0]
	denial := run.Results[1]
	uri, err := url.Parse(denial.Locations[0].Physical.Artifact.URI)
	if err != nil || uri.Path != "./"+oddFile || denial.RuleID != "never-remediates" || denial.Level != "error" || denial.Locations[0].Physical.Region.StartLine != 9 {
		t.Errorf("%v: %+v", err, denial)
	}
	if message := run.Results[3].Message.Text; !strings.Contains(message, "[x] (y){{0}}") {
		t.Errorf("the user's text became %q", message)
	}
	for _, rule := range run.Tool.Driver.Rules {
		if rule.Description.Text == "" || rule.ID == denial.RuleID && !strings.HasSuffix(rule.HelpURI, "/docs/rules.md#never-remediates") {
			t.Errorf("%+v", rule)
		}
	}
	if len(run.Tool.Driver.Rules) != 4 || run.Invocations[0].Successful {
		t.Errorf("%+v", run)
	}
}

func TestEverySARIFRuleLinksToASectionOfTheManual(t *testing.T) {
	for _, id := range append(policies.RuleIDs(), idUnreadable, idInvalid, idWarning, admit.RuleUnusedPool, admit.RuleMalformedAnnotation) {
		rule := describeRule(id)
		page, section, _ := strings.Cut(path.Base(rule.HelpURI), "#")
		content, err := os.ReadFile("../../docs/" + page)
		headings := strings.NewReplacer("`", "", " ", "-").Replace(strings.ToLower(string(content)))
		if err != nil || rule.Description.Text == "" || section != "" && !strings.Contains(headings, "#-"+section+"\n") {
			t.Errorf("%+v: %v", rule, err)
		}
	}
}

package check

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// These are the parts of SARIF 2.1.0 that code scanning reads.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifRule struct {
		ID          string       `json:"id"`
		Description sarifMessage `json:"shortDescription"`
		HelpURI     string       `json:"helpUri"`
	}
	sarifMessage struct {
		Text string `json:"text"`
	}
	sarifInvocation struct {
		Successful    bool          `json:"executionSuccessful"`
		ExitCode      int           `json:"exitCode"`
		Notifications []sarifResult `json:"toolExecutionNotifications,omitempty"`
	}
	// sarifResult, without a rule, is also a notification.
	sarifResult struct {
		RuleID    string          `json:"ruleId,omitempty"`
		Level     string          `json:"level"`
		Message   sarifMessage    `json:"message"`
		Locations []sarifLocation `json:"locations,omitempty"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

// sarifText keeps a viewer from reading braces as a placeholder, or brackets as a link.
var sarifText = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

// WriteSARIF writes a log for code scanning.
func (r *Report) WriteSARIF(w io.Writer) error {
	run := sarifRun{Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "machineguard", []sarifRule{}
	invocation := sarifInvocation{Successful: len(r.Errors) == 0, ExitCode: r.ExitCode}
	for _, m := range r.remarks() {
		result := sarifResult{Level: m.level, Message: sarifMessage{sarifText.Replace(text.Plain(m.message))}}
		if m.file == "" {
			// Code scanning refuses a result that has no place.
			invocation.Notifications = append(invocation.Notifications, result)
			continue
		}
		var at sarifLocation
		at.Physical.Artifact.URI, at.Physical.Region.StartLine = text.FileURI(m.file), max(m.line, 1)
		result.RuleID, result.Locations = m.rule, []sarifLocation{at}
		run.Results = append(run.Results, result)
		if rule := describeRule(m.rule); !slices.Contains(driver.Rules, rule) {
			driver.Rules = append(driver.Rules, rule)
		}
	}
	run.Invocations = []sarifInvocation{invocation}
	return text.WriteJSON(w, sarifLog{sarifSchema, "2.1.0", []sarifRun{run}})
}

// otherRules describes the ids that are no rule's.
var otherRules = map[string]ruleHelp{
	idUnreadable:                  {"Some input is unreadable, or contradicts itself", "check.md#what-it-reads"},
	idInvalid:                     {"The API server would refuse the object", "check.md#before-the-rules"},
	idWarning:                     {"A field has no effect, or something was not judged", "check.md"},
	admit.RuleUnusedPool:          {"An entry of the GuardPolicy's pools governs no Machine", "configuration.md#pools"},
	admit.RuleMalformedAnnotation: {"A drain annotation has a value that cannot be used", "configuration.md#machinesets"},
}

type ruleHelp struct{ summary, page string }

func describeRule(id string) sarifRule {
	help := cmp.Or(otherRules[id], ruleHelp{policies.Summary(id), "rules.md#" + id})
	return sarifRule{id, sarifMessage{help.summary}, "https://github.com/machineguard/machineguard/blob/main/docs/" + help.page}
}

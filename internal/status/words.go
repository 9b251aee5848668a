package status

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// quote leaves room for a cloud's error, whose cause comes last.
func quote(s string) string { return strconv.Quote(text.Clip(strings.TrimSpace(s), 600)) }

// span rounds a duration as a person would.
func span(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return strconv.Itoa(int(d.Hours()/24)) + " days"
	case d >= 10*time.Minute:
		return text.Duration(d.Truncate(time.Minute))
	}
	return text.Duration(max(d, 0).Round(time.Second))
}

func (b *builder) since(t time.Time) string {
	if t.IsZero() {
		return "since an unknown time"
	}
	return "since " + text.Time(t) + " (" + span(b.time.Sub(t)) + ")"
}

func (b *builder) sayDeleted(m *fleet.Machine) remark {
	return remark{key: "deleting", at: m.Deleted, text: "it has been deleting " + b.since(m.Deleted)}
}

func (b *builder) when(t time.Time) string {
	if !t.After(b.time) {
		return "now"
	}
	return "at " + text.Time(t) + ", in " + span(t.Sub(b.time))
}

// sayEvent gives the time too, since the error may have passed.
func (b *builder) sayEvent(e *corev1.Event) remark {
	said := "Event " + e.Reason + ", " + span(b.time.Sub(lastSeen(e))) + " ago: " + quote(e.Message)
	return remark{key: e.Reason + withoutIDs(e.Message, e.InvolvedObject.Name), text: said}
}

var identifier = regexp.MustCompile(`[[:alnum:]-]*[0-9][[:alnum:]-]*`)

// withoutIDs is what two objects' errors share if they have one cause: it leaves out names, ids and addresses.
func withoutIDs(message, name string) string {
	return identifier.ReplaceAllString(strings.ReplaceAll(message, name, ""), "")
}

var plainWord = regexp.MustCompile(`^[[:alnum:]_./:=,@-]+$`)

// command joins words for a POSIX shell.
func command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// oc is a command in the Machines' namespace.
func (b *builder) oc(words ...string) string {
	return command(append([]string{"oc", "-n", b.source.Namespace}, words...)...)
}

// The group is spelt out because a cluster may serve the Cluster API's kinds too.
func (b *builder) describeMachine(name string) string {
	return b.oc("describe", "machine.machine.openshift.io/"+name)
}

func (b *builder) deleteMachine(name string) string {
	return b.oc("delete", "machine.machine.openshift.io/"+name)
}

func (b *builder) providerLog() string {
	return b.oc("logs", "deployment/"+stockControllers, "-c", "machine-controller", "--tail=50")
}

func describeNode(name string) string { return command("oc", "describe", "node/"+name) }

func cordonCommands(node string) (cordon, uncordon string) {
	return command("oc", "adm", "cordon", node), command("oc", "adm", "uncordon", node)
}
